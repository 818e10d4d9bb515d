{"dataset": {"path": "arrays.pack"}, "recipe": [{"random_crop": {"size": [4, 5, 6]}}, {"normalize": {"mean": 1, "std": 3}}], "seed": 1, "batch_size": 4, "output": {"path": "arrays-out"}}
