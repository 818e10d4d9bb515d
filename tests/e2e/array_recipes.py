"""Seeded random recipes for the float path."""


def random_op(rng, axes, channels, may_round):
    """One op for a sample whose spatial axes have these names."""

    def sides(least, most):
        return rng.integers(least, most + 1, len(axes)).tolist()

    def values(least, most):
        return rng.uniform(least, most, rng.choice([1, channels])).round(2).tolist()

    def padding():
        fill = {"image": values(-9, 9), "mask": 255, "target": -2.5}
        mode = str(rng.choice(["constant", "constant", "edge", "reflect", "symmetric"]))
        least = -1 if mode == "constant" and rng.random() < 0.3 else 0
        return {"padding": sides(least, 5) + sides(1, 5), "fill": fill, "padding_mode": mode}

    def some_axes(count):
        return rng.choice(axes, count, replace=False).tolist()

    size = [*sides(2, 12)[:-1], int(rng.choice([1, 7, 33, 70, 150]))]
    exact = [
        {"center_crop": {"size": size}},
        {"random_crop": {"size": size, "pad_if_needed": True, **padding()}},
        {"pad": padding()},
        "random_horizontal_flip",
        "random_vertical_flip",
        "random_depth_flip" if "depth" in axes else "random_horizontal_flip",
        {"rot90": {"k": int(rng.integers(-3, 4)), "axes": some_axes(2)}},
        {"roll": {"shifts": sides(-40, 40)}},
        {"random_roll": {"axes": some_axes(rng.integers(1, len(axes) + 1))}},
        {"resize": {"size": size, "interpolation": str(rng.choice(["nearest", "nearest-exact"]))}},
        {"select_channels": {"channels": rng.integers(0, channels, rng.integers(1, 10)).tolist()}},
        {"clip": {"min": values(0, 20), "max": values(60, 90)}},
        {"gain": {"factor": [0.5, 2], "p": 0.8}},
        {"nan_to_num": {"nan": values(-9, 9), "posinf": 99, "neginf": -99, "fill_values": [7, 9]}},
        {"normalize": {"mean": values(0, 50), "std": values(1, 9)}},
        {"random_apply": {"transforms": ["random_vertical_flip", {"gain": {"factor": -1}}]}},
    ]
    rounding = [
        # torch's antialiased resize to a width of 1 is wrong: it repeats the first row.
        {"resize": {"size": size, "antialias": bool(rng.integers(2)) and size[-1] > 1}},
        {"gaussian_noise": {"mean": 1, "sigma": [0, 3]}},
        {"compose": {"transforms": [{"clip": {"min": 0}}, "log1p"]}},
    ]
    ops = rounding if may_round and rng.random() < 0.4 else exact
    op = ops[rng.integers(len(ops))]
    # A fill value that is met only after rounding would make the two results differ widely.
    return "random_vertical_flip" if may_round and "nan_to_num" in op else op


def random_recipe(rng, shape, may_round):
    """Without `may_round`, NumPy's float32 result is exactly Prong's."""
    axes = ["depth", "height", "width"][4 - len(shape) :]
    recipe, channels = [], shape[0]
    for _ in range(rng.integers(0, 7)):
        recipe.append(random_op(rng, axes, channels, may_round))
        if "select_channels" in recipe[-1]:
            channels = len(recipe[-1]["select_channels"]["channels"])
    return recipe
