"""The built-in functions that only compute. Most call the runtime's function of scalars, once for each component."""

import ctypes
import re
from collections.abc import Sequence
from functools import cache

from pitchspec.device.sanitizer import abi, toolchain
from pitchspec.device.sanitizer.ir import REALS, Symbol, Value, shape, size_of, vector_of
from pitchspec.device.sanitizer.writer import Writer, address, constant, zero

from .expansions import BuiltInCall, expands

_RELATIONAL = re.compile(r"is\w+|signbit")


@cache
def _runtime_has(name: str) -> bool:
    return hasattr(ctypes.CDLL(str(toolchain.runtime_library())), f"pitchspec_{name}")


def is_componentwise(symbol: Symbol) -> bool:
    return bool(symbol.codes) and _runtime_has(f"{symbol.name}_{symbol.codes[0].replace('Dh', 'f')}")


def each(out: Writer, kind: str, name: str, *operands: Value | int, signed: bool = False) -> Value:
    """Calls the runtime for each component. A scalar operand goes with all of them."""
    count, scalar = shape(kind)
    columns = [out.components(one) if isinstance(one, Value) else [one] for one in operands]
    rows = ([column[n % len(column)] for column in columns] for n in range(count))
    return out.vector([out.call(scalar, name, *row, pure=True, signed=signed) for row in rows])


def _widened(out: Writer, operand: Value) -> Value:
    return out.cast("fpext", operand, "float") if shape(operand.type)[1] == "half" else operand


def componentwise(out: Writer, call: BuiltInCall) -> Value:
    name, code, operands = call.symbol.name, call.symbol.codes[0], call.operands
    count, wanted = shape(call.returns)
    scalar = "i32" if _RELATIONAL.fullmatch(name) else wanted
    if code == "Dh" and not _runtime_has(f"{name}_Dh"):
        code, scalar, operands = "f", scalar.replace("half", "float"), [_widened(out, one) for one in operands]
    result = each(out, vector_of(count, scalar), f"{name}_{code}", *operands, signed=call.signed)
    if _RELATIONAL.fullmatch(name):  # True is 1 in a scalar, and all ones in a vector.
        return out.resized(out.apply("icmp ne", result, zero(result.type)), wanted, signed=count > 1)
    return out.cast("fptrunc", result, wanted)


@expands("fract|modf|sincos|frexp|lgamma_r|remquo")
def _with_second_result(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    *operands, pointer = call.operands
    is_real = name[0] in ("fract", "modf", "sincos")
    kind = call.returns if is_real else vector_of(shape(call.returns)[0], "i32")
    second = componentwise(out, BuiltInCall(call.symbol._replace(name=f"{name[0]}_stored"), kind, operands))
    out.store(second, pointer, size_of(kind, padded=True))
    return componentwise(out, call._replace(operands=operands))


def divide(out: Writer, dividend: Value, divisor: Value) -> Value:
    if shape(dividend.type)[1] != "float" or out.exact_division:
        return out.apply("fdiv", dividend, divisor)
    return each(out, dividend.type, "divide_f", dividend, divisor)


@expands("sqrt")
def _sqrt(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return out.intrinsic("sqrt", *call.operands) if out.exact_division else componentwise(out, call)


def _fused(out: Writer, *operands: Value) -> Value:
    if shape(operands[0].type)[1] != "half":
        return out.intrinsic("fma", *operands)
    x, y, z = (_widened(out, one) for one in operands)
    return out.cast("fptrunc", _sum_rounded_to_odd(out, out.apply("fmul", x, y), z), "half")


def _sum_rounded_to_odd(out: Writer, x: Value, y: Value) -> Value:
    """Such a sum of floats can be rounded again, to half, without ending on the wrong side of a tie.

    A sum in double would do too, but no instruction converts that to half.
    """
    total = out.apply("fadd", x, y)
    of_y = out.apply("fsub", total, x)
    error = out.apply("fadd", out.apply("fsub", x, out.apply("fsub", total, of_y)), out.apply("fsub", y, of_y))
    bits = _bits(out, total)
    towards_zero = out.apply("ashr", out.apply("xor", bits, _bits(out, error)), constant(bits.type, 31))
    odd = out.apply("or", out.apply("add", bits, towards_zero), constant(bits.type, 1))
    return out.cast("bitcast", out.select(out.apply("fcmp one", error, zero(error.type)), odd, bits), "float")


@expands(r"llvm\.(fabs|floor|ceil|trunc|rint|sqrt|fma|minnum|maxnum|copysign|ctpop|bswap|ctlz|cttz)\..*")
def _clangs_own(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    """Such as `__builtin_clz`. Its flag would make a zero give `poison`."""
    return out.intrinsic(name[1], *(zero("i1") if one.type == "i1" else one for one in call.operands))


@expands("m(ul|ad)24")
def _multiply_24_bits(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    product = each(out, call.returns, f"mul24_{call.symbol.codes[0]}", *call.operands[:2], out.site())
    return _folded(out, "add", [product, *call.operands[2:]])


@expands("fma")
def _fma(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return _fused(out, *call.operands)


@expands(r"mad|llvm\.fmuladd\..*")
def _mad(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    x, y, z = call.operands
    flag = out.let("i32", f"load i32, {address(abi.FUSED)}, !invariant.load !0, !noundef !0, !nosanitize !0")
    apart = out.apply("fadd", out.apply("fmul", x, y), z)
    return out.select(out.apply("icmp ne", flag, zero("i32")), _fused(out, x, y, z), apart)


def to_integer(
    out: Writer, real: Value, kind: str, signed: bool, rounding: str = "z", saturates: bool = False
) -> Value:
    count, scalar = shape(kind)
    settings = int(scalar[1:]), signed, ord(rounding), 0 if saturates else out.site()
    wide = each(out, vector_of(count, "i64"), "to_integer", out.cast("fpext", real, "double"), *settings)
    return out.resized(wide, scalar)


def converted(out: Writer, operand: Value, kind: str, rounding: str, signed: bool = False) -> Value:
    """Converts to a real type. `signed` says what an integer operand is."""
    source, target = shape(operand.type)[1], shape(kind)[1]
    if source in REALS and REALS[source] <= REALS[target]:
        return out.cast("fpext", operand, target)
    if rounding == "e":
        return out.cast("fptrunc" if source in REALS else "sitofp" if signed else "uitofp", operand, target)
    if source in REALS:
        return each(out, kind, f"to_{target}_d", out.cast("fpext", operand, "double"), ord(rounding))
    return each(out, kind, f"to_{target}_{'l' if signed else 'm'}", out.resized(operand, "i64", signed), ord(rounding))


@expands(r"convert_(u?)[a-z]+\d*(_sat)?(?:_rt([ezpn]))?")
def _convert(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    operand, target, signed = call.operands[0], shape(call.returns)[1], not name[1]
    if target in REALS:
        return converted(out, operand, call.returns, name[3] or "e", call.signed)
    if shape(operand.type)[1] in REALS:
        return to_integer(out, operand, call.returns, signed, name[3] or "z", bool(name[2]))
    if name[2]:
        bits, own = int(target[1:]), int(shape(operand.type)[1][1:])
        least, most = -signed << bits - 1, 2 ** (bits - signed) - 1
        if call.signed and least > -(2 ** (own - 1)):
            operand = out.intrinsic("smax", operand, constant(operand.type, least))
        if most < 2 ** (own - call.signed) - 1:
            operand = out.intrinsic("smin" if call.signed else "umin", operand, constant(operand.type, most))
    return out.resized(operand, target, call.signed)


def _bits(out: Writer, operand: Value) -> Value:
    return out.cast("bitcast", operand, f"i{8 * size_of(shape(operand.type)[1])}")


@expands("select")
def _select(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    otherwise, chosen, choice = call.operands
    test = "icmp slt" if shape(choice.type)[0] > 1 else "icmp ne"
    return out.select(out.apply(test, choice, zero(choice.type)), chosen, otherwise)


@expands("bitselect")
def _bitselect(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    otherwise, chosen, mask = (_bits(out, operand) for operand in call.operands)
    kept = out.apply("and", otherwise, out.apply("xor", mask, constant(mask.type, -1)))
    return out.cast("bitcast", out.apply("or", kept, out.apply("and", chosen, mask)), shape(call.returns)[1])


def _folded(out: Writer, opcode: str, terms: Sequence[Value]) -> Value:
    total = terms[0]
    for term in terms[1:]:
        total = out.apply(opcode, total, term)
    return total


@expands("any|all")
def _any_or_all(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    signs = out.components(out.apply("icmp slt", call.operands[0], zero(call.operands[0].type)))
    return out.resized(_folded(out, "or" if name[0] == "any" else "and", signs), "i32")


@expands("shuffle2?")
def _shuffle(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    *sources, mask = call.operands
    pool = out.vector([component for source in sources for component in out.components(source)])
    count, scalar = shape(pool.type)
    indices = out.components(out.apply("and", mask, constant(mask.type, count - 1)))
    return out.vector([out.let(scalar, f"extractelement {pool}, {index}") for index in indices])


@expands("upsample")
def _upsample(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    scalar = shape(call.returns)[1]
    high, low = (out.resized(operand, scalar) for operand in call.operands)
    return out.apply("or", out.apply("shl", high, constant(call.returns, int(scalar[1:]) // 2)), low)


@expands(r"dot(_acc_sat)?(?:_4x8packed_([su]{2})_u?int)?")
def _dot(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    factors = call.operands[:2]
    if call.returns in REALS:
        products = out.apply("fmul", *(_widened(out, factor) for factor in factors))
        return out.cast("fptrunc", _folded(out, "fadd", out.components(products)), call.returns)
    codes = [code for code in call.symbol.codes if code in "ch"]
    signs = [sign == "s" for sign in name[2]] if name[2] else [codes[0] == "c", codes[-1] == "c"]
    as_bytes = [out.let("<4 x i8>", f"bitcast {factor} to <4 x i8>") for factor in factors]
    products = out.apply("mul", *(out.resized(one, "i32", sign) for one, sign in zip(as_bytes, signs, strict=True)))
    total = _folded(out, "add", out.components(products))
    return each(out, "i32", f"add_sat_{'i' if any(signs) else 'j'}", total, call.operands[2]) if name[1] else total


@expands("cross")
def _cross(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    x, y = (out.components(_widened(out, operand)) for operand in call.operands)
    pairs = (1, 2), (2, 0), (0, 1)
    three = [out.apply("fsub", out.apply("fmul", x[i], y[j]), out.apply("fmul", x[j], y[i])) for i, j in pairs]
    return out.cast("fptrunc", out.vector([*three, zero(x[0].type)][: len(x)]), shape(call.returns)[1])


@expands("(?:fast_)?(length|distance|normalize)")
def _geometric(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    own = out.components(_folded(out, "fsub", [_widened(out, operand) for operand in call.operands]))
    scalar = own[0].type
    four = [*own, *[zero(scalar)] * (4 - len(own))]
    if name[1] == "normalize":
        result = out.vector([each(out, scalar, f"normalize_{scalar[0]}", *four, n) for n in range(len(own))])
    else:
        result = each(out, scalar, f"length_{scalar[0]}", *four)
    return out.cast("fptrunc", result, shape(call.returns)[1])


@expands("nan")
def _nan(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return each(out, call.returns, f"nan_{call.symbol.codes[0]}", *call.operands)
