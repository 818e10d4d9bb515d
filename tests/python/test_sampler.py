"""The sampler: how often it draws each image, and that its stream is a pure function."""

import itertools

import images
import numpy as np
import prong
import pytest
from scipy import stats
from streams import joined, stream

COUNT = 24
LABELS = np.array([0] * 18 + [1] * 4 + [5] * 2)
WEIGHTS = np.array([0, 0.5, 1, 2, 4, 0.25] * 4)
RECIPE = [{"resize": {"size": [2, 2]}}]


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sampler")
    files = images.plain_files(COUNT, size=(8, 8))
    images.write_files(folder, files)
    rows = (f"{n},{c},{w},x\n" for n, c, w in zip(files, LABELS, WEIGHTS, strict=True))
    (folder / "list.csv").write_text("path,label,weight,note\n" + "".join(rows))
    np.save(folder / "weights.npy", WEIGHTS * 1e-9)
    return {"path": str(folder / "list.csv"), "fields": {"w": "weight", "note": "note"}}


def weights_file(listed):
    return listed["path"].replace("list.csv", "weights.npy")


def loader_of(dataset, batch_size=1000, **keys):
    job = {"dataset": dataset, "recipe": RECIPE, "accelerator": "none", **keys}
    return prong.Loader.from_job(job, batch_size, last="short")


@pytest.mark.parametrize("weights", ["uniform", "balanced", "w", "file"])
def test_frequencies_follow_the_weights(listed, weights):
    expected = {"uniform": np.ones(COUNT), "balanced": 1 / np.bincount(LABELS)[LABELS]}
    chances = expected.get(weights, WEIGHTS)
    sampler = {"weights": weights_file(listed) if weights == "file" else weights, "samples": 6000}
    ids = np.array(joined(loader_of(listed, sampler=sampler)))
    assert len(ids) == 6000
    found, possible = np.bincount(ids, minlength=COUNT), chances > 0
    assert not found[~possible].any()
    chances = chances / chances.sum()
    assert stats.chisquare(found[possible], chances[possible] * len(ids)).pvalue > 1e-3
    neighbours = stats.contingency.crosstab(ids[0::2] % 3, ids[1::2] % 3).count
    assert stats.chi2_contingency(neighbours).pvalue > 1e-3


def test_epochs_and_seeds_draw_differently(listed):
    loader = loader_of(listed, sampler={}, epochs=2)
    draws = [joined(loader), joined(loader), joined(loader_of(listed, sampler={}, seed=1))]
    assert all(len(ids) == COUNT > len(set(ids)) for ids in draws)
    assert all(a != b for a, b in itertools.combinations(draws, 2))


def test_the_stream_is_the_same_at_any_rank_count_and_after_a_resume(runtime, listed):
    keys = {"sampler": {"weights": weights_file(listed), "samples": 53}, "epochs": 2}
    job = runtime.job(listed, RECIPE, segment_samples=16, **keys)
    output = runtime.stage(job, ranks=3)
    whole = output.digests()
    output.segments()[2].unlink()
    assert runtime.stage(job).digests() == whole
    assert output.manifest["samples"] == 53
    assert [sample["id"] for sample in runtime.explain(job)] == stream(output, epochs=1)

    ours, staged = loader_of(listed, 5, **keys), prong.Loader(output, 5, last="short")
    assert len(staged.paths) == len(ours.paths) == COUNT
    first = joined(itertools.islice(iter(ours), 3))
    staged.load_state_dict(ours.state_dict())
    assert first + joined(staged) + joined(staged) == stream(output, epochs=2)

    with pytest.raises(prong.ProngError, match="sampler"):
        other = loader_of(listed, 5, **keys | {"sampler": {"weights": "balanced", "samples": 53}})
        other.load_state_dict(ours.state_dict())
        next(iter(other))
    runtime.fail("run", job, "--set=sampler.weights=balanced", match="sampler")


def test_a_bad_image_is_not_replaced_by_one_of_no_weight(tmp_path):
    good = next(iter(images.plain_files(1).values()))
    images.write_files(tmp_path, {"a.jpg": b"junk", "b.jpg": good, "c.jpg": good})
    (tmp_path / "list.csv").write_text("path,w\na.jpg,5\nb.jpg,0\nc.jpg,1\n")
    dataset = {"path": str(tmp_path / "list.csv"), "labels": "none", "fields": ["w"]}
    (batch,) = loader_of(dataset | {"bad_budget": 1}, sampler={"weights": "w", "samples": 60})
    assert set(batch.ids) == {2}
    assert 0 < batch.valid.sum() < 30


@pytest.mark.parametrize(
    ("keys", "dataset", "message"),
    [
        ({"sampler": {"weights": "balance"}}, {}, "sampler.weights: .*did you mean 'balanced'"),
        ({"sampler": {"weights": "note"}}, {}, "'note' holds text"),
        ({"sampler": {"weights": "gone.npy"}}, {}, "sampler.weights: .*gone.npy"),
        ({"sampler": {"weights": "balanced"}}, {"labels": "none"}, "no labels to balance"),
        ({"sampler": {}, "shuffle": False}, {}, "shuffle is false"),
        ({"sampler": "balanced"}, {}, r"such as \{weights: "),
    ],
)
def test_mistakes_are_named(listed, keys, dataset, message):
    with pytest.raises(prong.ProngError, match=message):
        loader_of(listed | dataset, **keys)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(3), rf"has the shape \[3\]; save one weight for each of the {COUNT} images"),
        (np.zeros(COUNT), "all the weights are 0"),
        (1 - 2.0 * (np.arange(COUNT) == 4), r"class1/0004.jpg \(id 4\) is negative"),
    ],
)
def test_impossible_weights_are_refused(listed, tmp_path, weights, message):
    np.save(tmp_path / "w.npy", weights)
    with pytest.raises(prong.ProngError, match=message):
        loader_of(listed, sampler={"weights": str(tmp_path / "w.npy")})
