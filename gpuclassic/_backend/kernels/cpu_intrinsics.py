"""The kernel language in LLVM: a team is one lane, and a pack is a vector.

LLVM splits a vector over whatever SIMD registers the processor has, so nothing here names an
instruction set.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gpuclassic._backend.kernels.language import PACK

_Type = Any  # a Numba type
_Code = Any  # an LLVM value, an IR builder or a Numba context
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


class Pack(types.Type):
    def __init__(self, element: _Type) -> None:
        self.element = element
        super().__init__(name=f"Pack({element})")


@register_model(Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: Pack) -> None:
        element = manager.lookup(pack.element).get_value_type()
        super().__init__(manager, pack, ir.VectorType(element, PACK))


def _element(kind: _Type) -> _Type:
    return kind.element if isinstance(kind, Pack) else types.unliteral(kind)


def _shaped_as(element: _Type, *operands: _Type) -> _Type:
    return Pack(element) if any(isinstance(kind, Pack) for kind in operands) else element


def _common(*operands: _Type) -> _Type:
    elements = {_element(kind) for kind in operands}
    if len(elements) > 1:
        raise TypeError(f"operands of one dtype are needed, not {operands}: use like() or widen()")
    return _shaped_as(elements.pop(), *operands)


def _positions(positions: Any) -> _Code:
    return ir.Constant(ir.VectorType(_INT32, len(positions)), list(positions))


def _convert(context: _Code, builder: _Code, value: _Code, old: _Type, new: _Type) -> _Code:
    if not isinstance(old, Pack):
        value = context.cast(builder, value, old, _element(new))
        if not isinstance(new, Pack):
            return value
        empty = ir.Constant(context.get_value_type(new), ir.Undefined)
        first = builder.insert_element(empty, value, _INT32(0))
        return builder.shuffle_vector(first, empty, _positions([0] * PACK))
    if old == new:
        return value
    if isinstance(old.element, types.Integer):
        return builder.sitofp(value, context.get_value_type(new))
    resize = builder.fpext if new.element.bitwidth > old.element.bitwidth else builder.fptrunc
    return resize(value, context.get_value_type(new))


def _operands(context: _Code, builder: _Code, values: Any, kinds: Any) -> list[_Code]:
    common = _common(*kinds)
    return [_convert(context, builder, v, k, common) for v, k in zip(values, kinds, strict=True)]


def _call(builder: _Code, name: str, *values: _Code) -> _Code:
    """Call an LLVM floating-point intrinsic, whose full name spells out its operand type."""
    kind = values[0].type
    is_vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _elementwise(emit: Callable[..., _Code], *kinds: _Type) -> tuple[Any, Any]:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        return emit(builder, *_operands(context, builder, values, signature.args))

    return _common(*kinds)(*kinds), generate


def _define_operator(function: Any, emit: Callable[..., _Code], compares: bool = False) -> None:
    @type_callable(function)
    def _(context: Any) -> Any:
        def result(a: _Type, b: _Type) -> _Type:
            if not (isinstance(a, Pack) or isinstance(b, Pack)):
                return None
            return Pack(types.boolean) if compares else _common(a, b)

        return result

    @lower_builtin(function, Pack, Pack)
    @lower_builtin(function, Pack, types.Number)
    @lower_builtin(function, types.Number, Pack)
    def _(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        return emit(builder, *_operands(context, builder, values, signature.args))


def _comparison(sign: str) -> Callable[..., _Code]:
    def emit(builder: _Code, a: _Code, b: _Code) -> _Code:
        is_integer = isinstance(a.type.element, ir.IntType)
        return (builder.icmp_signed if is_integer else builder.fcmp_ordered)(sign, a, b)

    return emit


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
_define_operator(operator.lt, _comparison("<"), compares=True)
_define_operator(operator.le, _comparison("<="), compares=True)
_define_operator(operator.gt, _comparison(">"), compares=True)


@type_callable(operator.neg)
def _type_of_negation(context: Any) -> Any:
    return lambda value: value if isinstance(value, Pack) else None


@lower_builtin(operator.neg, Pack)
def _negation(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
    return builder.fneg(values[0])


@intrinsic
def multiply(typing: Any, a: _Type, b: _Type) -> Any:
    return _elementwise(ir.IRBuilder.fmul, a, b)


@intrinsic
def multiply_add(typing: Any, a: _Type, b: _Type, c: _Type) -> Any:
    return _elementwise(lambda builder, *values: _call(builder, "fmuladd", *values), a, b, c)


@intrinsic
def twin_multiply_add(typing: Any, a: _Type, b: _Type, c: _Type) -> Any:
    def emit(builder: _Code, a: _Code, b: _Code, c: _Code) -> _Code:
        # LLVM recognises this shape as the processor's 16-bit dot product.
        halves, wholes = (ir.VectorType(ir.IntType(bits), 2 * PACK) for bits in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(x, halves), wholes) for x in (a, b)))
        low = builder.shuffle_vector(products, products, _positions(range(0, 2 * PACK, 2)))
        high = builder.shuffle_vector(products, products, _positions(range(1, 2 * PACK, 2)))
        return builder.add(builder.add(low, high), c)

    return _elementwise(emit, a, b, c)


@intrinsic
def absolute(typing: Any, value: _Type) -> Any:
    return _elementwise(lambda builder, x: _call(builder, "fabs", x), value)


@intrinsic
def sqrt(typing: Any, value: _Type) -> Any:
    return _elementwise(lambda builder, x: _call(builder, "sqrt", x), value)


def _constant(kind: _Code, value: float) -> _Code:
    return ir.Constant(kind, [value] * PACK if isinstance(kind, ir.VectorType) else value)


def _bits_of(value: _Code, width: int) -> _Code:
    """The integer type that has the shape of ``value``."""
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(ir.IntType(width), PACK) if is_vector else ir.IntType(width)


def _polynomial(builder: _Code, x: _Code, terms: list[float]) -> _Code:
    total = _constant(x.type, terms[-1])
    for term in terms[-2::-1]:
        total = _call(builder, "fmuladd", total, x, _constant(x.type, term))
    return total


@intrinsic
def exp2(typing: Any, power: _Type) -> Any:
    width = _element(power).bitwidth
    digits, bias, degree = {32: (23, 127, 6), 64: (52, 1023, 12)}[width]

    def emit(builder: _Code, x: _Code) -> _Code:
        # LLVM's own exp2 is a library call for each value of a vector.
        bits = _bits_of(x, width)
        for sign, end in ((">", _constant(x.type, -bias)), ("<", _constant(x.type, bias + 1))):
            x = builder.select(builder.fcmp_ordered(sign, x, end), x, end)
        # This sum leaves the biased exponent of the nearest power of two in its low bits.
        shift = _constant(x.type, 2.0**digits + bias)
        shifted = builder.fadd(x, shift)
        rest = builder.fsub(x, builder.fsub(shifted, shift))
        terms = [math.log(2) ** n / math.factorial(n) for n in range(degree + 1)]
        whole = builder.shl(builder.bitcast(shifted, bits), _constant(bits, digits))
        return builder.fmul(_polynomial(builder, rest, terms), builder.bitcast(whole, x.type))

    return _elementwise(emit, power)


@intrinsic
def log2(typing: Any, value: _Type) -> Any:
    width = _element(value).bitwidth
    digits, bias, degree = {32: (23, 127, 3), 64: (52, 1023, 9)}[width]

    def emit(builder: _Code, x: _Code) -> _Code:
        # x is 2ⁿ·m with m between √½ and √2, and ln m = 2 artanh((m - 1) / (m + 1)).
        bits, one = _bits_of(x, width), _constant(x.type, 1.0)
        root_of_half = _constant(bits, (bias - 1 << digits) + int((math.sqrt(2) - 1) * 2**digits))
        raw, shift = builder.bitcast(x, bits), _constant(bits, digits)
        n = builder.ashr(builder.sub(raw, root_of_half), shift)
        m = builder.bitcast(builder.sub(raw, builder.shl(n, shift)), x.type)
        ratio = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
        terms = [2 / math.log(2) / (2 * power + 1) for power in range(degree + 1)]
        series = _polynomial(builder, builder.fmul(ratio, ratio), terms)
        return _call(builder, "fmuladd", series, ratio, builder.sitofp(n, x.type))

    return _elementwise(emit, value)


@intrinsic
def rint(typing: Any, value: _Type) -> Any:
    return _elementwise(lambda builder, x: _call(builder, "rint", x), value)


@intrinsic
def as_integer(typing: Any, value: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        # Adding 1.5 * 2**52 leaves the integer in the low bits.
        shift = ir.DoubleType()(1.5 * 2**52)
        shifted = builder.bitcast(builder.fadd(values[0], shift), _INT64)
        return builder.sub(shifted, builder.bitcast(shift, _INT64))

    return types.int64(types.float64), generate


@intrinsic
def truncate(typing: Any, value: _Type) -> Any:
    return types.int64(types.float64), lambda _, ib, __, values: ib.fptosi(values[0], _INT64)


@intrinsic
def exponent(typing: Any, power: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        biased = builder.lshr(builder.bitcast(values[0], _INT64), _INT64(52))
        return builder.sitofp(builder.sub(biased, _INT64(1023)), ir.DoubleType())

    return types.float64(types.float64), generate


@intrinsic
def where(typing: Any, condition: _Type, a: _Type, b: _Type) -> Any:
    result = _shaped_as(_element(_common(a, b)), condition, a, b)

    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        sides = (_convert(context, builder, values[i], signature.args[i], result) for i in (1, 2))
        return builder.select(values[0], *sides)

    return result(condition, a, b), generate


def _converted(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
    return _convert(context, builder, values[0], signature.args[0], signature.return_type)


@intrinsic
def like(typing: Any, value: _Type, model: _Type) -> Any:
    return _shaped_as(_element(model), value)(value, model), _converted


@intrinsic
def widen(typing: Any, value: _Type) -> Any:
    return _shaped_as(types.float64, value)(value), _converted


@intrinsic
def spread(typing: Any, value: _Type) -> Any:
    return Pack(_element(value))(value), _converted


def _address(context: _Code, builder: _Code, matrix: _Type, values: Any) -> _Code:
    array = context.make_array(matrix)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, matrix, array, values[1:3])
    return builder.bitcast(first, context.get_value_type(Pack(matrix.dtype)).as_pointer())


@intrinsic
def load(typing: Any, matrix: _Type, row: _Type, column: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        return builder.load(_address(context, builder, matrix, values), align=1)

    return Pack(matrix.dtype)(matrix, types.intp, types.intp), generate


@intrinsic
def load_rest(typing: Any, matrix: _Type, row: _Type, column: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        shape = context.make_array(matrix)(context, builder, values[0]).shape
        left = builder.sub(builder.extract_value(shape, 1), values[2])
        left = _convert(context, builder, left, types.intp, Pack(types.int32))
        present = builder.icmp_signed("<", _positions(range(PACK)), left)
        zeros = ir.Constant(context.get_value_type(signature.return_type), None)
        operands = [_address(context, builder, matrix, values), _INT32(1), present, zeros]
        kind = ir.FunctionType(zeros.type, [operand.type for operand in operands])
        name = f"llvm.masked.load.v{PACK}{zeros.type.element.intrinsic_name}.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    return Pack(matrix.dtype)(matrix, types.intp, types.intp), generate


@intrinsic
def gather(typing: Any, matrix: _Type, row: _Type, columns: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        array = context.make_array(matrix)(context, builder, values[0])
        first = cgutils.get_item_pointer(context, builder, matrix, array, [values[1], _INT64(0)])
        pack = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for position in map(_INT32, range(PACK)):
            cell = builder.gep(first, [builder.extract_element(values[2], position)])
            pack = builder.insert_element(pack, builder.load(cell), position)
        return pack

    return Pack(matrix.dtype)(matrix, types.intp, Pack(types.int32)), generate


@intrinsic
def store(typing: Any, matrix: _Type, row: _Type, column: _Type, pack: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, matrix, values), align=1)

    return types.void(matrix, types.intp, types.intp, Pack(matrix.dtype)), generate


@intrinsic
def pick(typing: Any, pack: _Type, position: _Type) -> Any:
    return pack.element(pack, types.intp), lambda _, builder, __, v: builder.extract_element(*v)


@intrinsic
def ballot(typing: Any, condition: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        return builder.zext(builder.bitcast(values[0], ir.IntType(PACK)), _INT64)

    return types.int64(condition), generate


def _halving(pack: _Type, combine: Callable[..., _Code]) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        vector = values[0]
        while half := vector.type.count // 2:
            lower = builder.shuffle_vector(vector, vector, _positions(range(half)))
            upper = builder.shuffle_vector(vector, vector, _positions(range(half, 2 * half)))
            vector = combine(builder, lower, upper)
        return builder.extract_element(vector, _INT32(0))

    return pack.element(pack), generate


@intrinsic
def pack_sum(typing: Any, pack: _Type) -> Any:
    return _halving(pack, ir.IRBuilder.fadd)


@intrinsic
def pack_max(typing: Any, pack: _Type) -> Any:
    return _halving(pack, lambda ib, a, b: ib.select(_comparison(">")(ib, a, b), a, b))


@intrinsic
def lowest_bit(typing: Any, bits: _Type) -> Any:
    return types.int64(types.int64), lambda _, ib, __, v: ib.cttz(v[0], cgutils.false_bit)


@intrinsic
def count_bits(typing: Any, bits: _Type) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic(prefer_literal=True)
def shared(typing: Any, dtype: _Type, size: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> _Code:
        element = context.get_data_type(dtype.dtype)
        return cgutils.alloca_once(builder, element, size=size.literal_value)

    return types.CPointer(dtype.dtype)(dtype, size), generate


@intrinsic
def atomic_add(typing: Any, totals: _Type, index: _Type, amount: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> None:
        array = context.make_array(totals)(context, builder, values[0])
        cell = cgutils.get_item_pointer(context, builder, totals, array, [values[1]])
        builder.store(builder.add(builder.load(cell), values[2]), cell)

    return types.void(totals, types.intp, types.int64), generate


@intrinsic
def prefetch(typing: Any, array: _Type, place: _Type) -> Any:
    def generate(context: _Code, builder: _Code, signature: Any, values: Any) -> None:
        cell = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        operands = [builder.bitcast(cell, cgutils.voidptr_t), _INT32(0), _INT32(2), _INT32(1)]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands
        )

    return types.void(array, types.intp), generate


@intrinsic
def first_of_one(typing: Any) -> Any:
    return types.int64(), lambda *_: _INT64(0)


@intrinsic
def just_one(typing: Any) -> Any:
    return types.int64(), lambda *_: _INT64(1)


@intrinsic
def barrier(typing: Any) -> Any:
    return types.void(), lambda *_: None


@intrinsic
def team_sum(typing: Any, count: _Type) -> Any:
    return types.int64(types.int64), lambda _, __, ___, values: values[0]


@intrinsic
def team_scan(typing: Any, count: _Type) -> Any:
    pair = types.UniTuple(types.int64, 2)
    return pair(types.int64), lambda c, ib, _, v: c.make_tuple(ib, pair, [_INT64(0), v[0]])


@intrinsic
def team_argmin(typing: Any, value: _Type, index: _Type) -> Any:
    pair = types.Tuple([types.float64, types.int64])
    return pair(*pair), lambda context, builder, _, v: context.make_tuple(builder, pair, v)


team = lane = first_of_one
teams = lanes = just_one
