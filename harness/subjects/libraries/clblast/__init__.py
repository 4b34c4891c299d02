"""CLBlast, through its C interface, in single and double precision."""

from ..interface import Library
from .routines import ROUTINES
from .session import Session, install

LIBRARY = Library(routines=ROUTINES, install=install, open=Session, header={"dtypes": "input0=f32|f64"})
