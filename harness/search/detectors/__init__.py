"""Each file here is one detector, of the file's name, and holds it as `DETECTOR`."""

import pkgutil
from importlib import import_module

from pitchspec.harness.search.detector import Detector

_found: dict[str, Detector] = {
    file.name: import_module(f"{__name__}.{file.name}").DETECTOR for file in pkgutil.iter_modules(__path__)
}
DETECTORS = dict(sorted(_found.items(), key=lambda item: item[1].order))
METHODS = {name: method for detector in DETECTORS.values() for name, method in detector.methods.items()}
