"""The noise of docs/output.md to the last bit, so that chains through it replay byte for byte."""

import math

import numpy as np

F = np.float32


def _scramble(bits):
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 16


def _unit(bits):
    return ((bits >> 9).astype(F) + F(0.5)) / F(2**23)


def _log(unit):
    exponent = (unit.view(np.int32) - 0x3F3504F3) >> 23
    mantissa = np.ldexp(unit, -exponent)
    z = (mantissa - 1) / (mantissa + 1)
    zz = z * z
    series = 2 + zz * (F(2 / 3) + zz * (F(2 / 5) + zz * (F(2 / 7) + zz * F(2 / 9))))
    return z * series + exponent.astype(F) * F(math.log(2))


def _cos_of_turn(turn):
    x = (np.abs(turn - F(0.5)) * 4 - 1) * F(math.pi / 2)
    xx = x * x
    tail = F(-1 / 5040) + xx * (F(1 / 362880) - xx * F(1 / 39916800))
    return x * (1 + xx * (F(-1 / 6) + xx * (F(1 / 120) + xx * tail)))


def normal_noise(seed, shape):
    """For a box of [channels, height, width]."""
    index = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    first = _scramble(_scramble(index) ^ np.uint32(seed))
    second = _scramble(first + np.uint32(0x9E3779B9))
    return np.sqrt(-2 * _log(_unit(first))) * _cos_of_turn(_unit(second))


def uniform_noise(seed, shape):
    """In (0, 1), for a displacement field of [2, height, width]."""
    index = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    return _unit(_scramble(_scramble(index) ^ np.uint32(seed)))
