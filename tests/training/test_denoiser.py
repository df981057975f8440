"""Customizing the denoiser, and the guard that keeps the original."""

import numpy as np
import pytest
from scipy import ndimage

import napari_sparse_sr as ssr
from napari_sparse_sr.arrays.axes import Layout
from napari_sparse_sr.imaging.metrics import psnr
from napari_sparse_sr.imaging.noise import Noise
from napari_sparse_sr.training.customize import customization
from napari_sparse_sr.training.denoiser.examples import NoisyExamples, Sample
from napari_sparse_sr.training.denoiser.frames import Frame, paired_frames, repeated_frames
from napari_sparse_sr.training.denoiser.grain import Grain


def fibres(seed, side=256):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 6)
    return (20 + 60 * np.exp(-((4 * field / field.std()) ** 2))).astype(np.float32)


def shot(clean, seed):
    return np.random.default_rng(seed).poisson(clean).astype(np.float32)


def rippled(clean, seed):
    """Noise that `Noise` can't describe: a ripple with another phase in each frame."""
    random, y = np.random.default_rng(seed), np.arange(len(clean))
    ripple = np.sin(2 * np.pi * np.add.outer(y, y) / 5 + random.uniform(0, 7))
    return (clean + 6 * ripple + random.normal(0, 3, clean.shape)).astype(np.float32)


def gain(model, camera):
    truth = fibres(9, 128)
    tuned, stock = (
        psnr(ssr.denoise(camera(truth, 9), model=m), truth, 1) for m in (model, "denoiser")
    )
    return tuned - stock


CLEAN = fibres(0)


def test_pairs_teach_a_camera_whatever_the_clean_images_units():
    model = ssr.customize("denoiser", [CLEAN * 40 + 7], low_res=[rippled(CLEAN, 0)], steps=50)
    assert gain(model, rippled) > 1
    assert model.record["camera"] == "real pairs"


def test_repeated_frames_teach_a_camera():
    frames = np.array([rippled(CLEAN[:160, :160], seed) for seed in range(6)])
    model = ssr.customize("denoiser", low_res=[ssr.Image(frames, "tyx")], repeats="t", steps=50)
    assert gain(model, rippled) > 1


def test_what_moves_between_repeats_is_left_out():
    frames = np.array([shot(CLEAN[:96, :96], seed) for seed in range(4)])
    frames[1, 40:46, 40:46] += 80
    found = repeated_frames(
        frames, 0, Layout.of(frames.shape), None, 10**6, np.random.default_rng(0)
    )
    gaps = np.isnan([frame.reference for frame in found])
    assert gaps[:2, 40:46, 40:46].all()
    assert gaps.mean() < 0.1


def test_a_frame_that_was_saved_twice_is_not_its_own_reference():
    def references(stack):
        how = Layout.of(stack.shape), None, 10**6, np.random.default_rng(0)
        return [(one.reference, one.doubt) for one in repeated_frames(stack, 0, *how)]

    frames = np.array([shot(CLEAN[:96, :96], seed) for seed in range(3)])
    np.testing.assert_equal(references(frames.repeat(2, 0)), references(frames))
    with pytest.raises(ValueError, match="copies"):
        references(frames[[0, 0]])


@pytest.mark.parametrize("count", [2, 4, 12])
def test_a_frame_is_taken_out_of_a_mean_that_is_given_as_its_truth(count):
    def reference(noisy, clean):
        [frame] = paired_frames(noisy, clean, Layout.of(CLEAN.shape), None, 10**6, random)
        return frame.reference

    frames, random = np.array([shot(CLEAN, n) for n in range(count)]), np.random.default_rng(0)
    error, noise = reference(frames[0], frames.mean(axis=0)) - CLEAN, frames[0] - CLEAN
    assert abs(np.nanmean(error * noise)) < 0.02 * noise.var()
    with pytest.raises(ValueError, match="own noise"):
        reference(frames.mean(axis=0), frames[0])


def test_noisy_images_alone_do_no_harm_and_the_gain_is_called_an_estimate():
    outcome = customization("denoiser", low_res=[shot(CLEAN, 0)], steps=30)
    assert gain(outcome.model, shot) > -0.1
    assert ("an estimated" in outcome.message) == outcome.improved
    assert outcome.scores["original"] > outcome.scores["input"] + 5


class Gaussians(Sample):
    """A sample whose models are the sigmas of Gaussian filters."""

    def through(self, model, nudge=0):
        return ndimage.gaussian_filter(self.noisy + nudge, model)


def estimated_and_true_gain(noise, original, other):
    sample = Gaussians(Frame(CLEAN + noise), 0, 1, original)
    examples = NoisyExamples(original, [sample], {})
    before, after = (psnr(sample.through(one), CLEAN, 1) for one in (original, other))
    return examples.score(other) - examples.score(original), after - before


def test_the_estimate_sees_a_real_gain_and_a_real_loss():
    noise = np.random.default_rng(0).normal(0, 25, CLEAN.shape)
    estimated, true = estimated_and_true_gain(noise, 0.75, 1.2)
    assert 0.2 < estimated < true
    estimated, true = estimated_and_true_gain(noise, 1.2, 4.0)
    assert max(estimated, true) < -1


@pytest.mark.parametrize("blur", [0.35, 0.6, 1.0])
def test_correlated_noise_does_not_make_keeping_it_look_good(blur):
    random = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(random.normal(size=CLEAN.shape), blur)
    noise = 25 * smooth / smooth.std() + random.normal(0, 12, CLEAN.shape)
    estimated, true = estimated_and_true_gain(noise, 1.4, 0.9)
    assert true < -0.1
    assert estimated < 0


def test_fresh_noise_has_the_cameras_skew_gain_and_lines():
    random = np.random.default_rng(0)
    level = np.tile(np.linspace(2, 20, 256, dtype=np.float32), (256, 1))
    noisy = random.poisson(level) + random.normal(0, 0.7, (256, 1))
    grain = Grain(noisy.astype(np.float32), level, Noise(0.7, 1))
    fresh = grain.fresh(np.s_[:, :], random)
    assert fresh[:, -30:].var() / fresh[:, :30].var() == pytest.approx(5.2, rel=0.2)
    assert np.mean(fresh[:, :30] ** 3) > 2
    assert fresh.mean(axis=1).std() == pytest.approx(0.73, rel=0.2)
    assert abs(np.corrcoef(fresh.ravel(), (noisy - level).ravel())[0, 1]) < 0.03


@pytest.mark.parametrize("image", [np.ones((300, 300)), shot(CLEAN, 0)[:100, :100]])
def test_the_original_comes_back_with_too_little_to_judge_by(image):
    with pytest.warns(UserWarning, match="too little to validate on"):
        assert ssr.customize("denoiser", low_res=[image]) is ssr.load_model("denoiser")


def test_the_omp_denoiser_is_customized_under_the_same_guard():
    outcome = customization("omp", [CLEAN[:128]], degradation=ssr.Degradation(noise=8), strength=1)
    assert outcome.model.kind == outcome.original.kind
    assert outcome.scores["customized"] >= outcome.scores["original"] > outcome.scores["input"] + 3


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("denoiser", {"images": [CLEAN], "low_res": None}, "states the noise"),
        ("denoiser", {"images": [CLEAN[::2, ::2]]}, "pairs of one size"),
        ("denoiser", {"images": [fibres(1)]}, "don't show the same structures"),
        ("denoiser", {"degradation": ssr.Degradation(blur=1)}, "removes no blur"),
        ("denoiser", {"repeats": 0}, "two or more frames"),
        ("general", {"repeats": 0}, "repeats is for a denoiser"),
    ],
)
def test_arguments_that_do_not_fit_get_one_sentence(model, options, message):
    with pytest.raises(ValueError, match=message):
        ssr.customize(model, **{"low_res": [shot(CLEAN, 0)]} | options)
