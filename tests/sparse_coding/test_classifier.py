import numpy as np
import pytest

from napari_sparse_sr.sparse import Classifier

NAMES = np.array(list("abcdefgh"))


def samples(each, seed, classes=8):
    centres = np.random.default_rng(0).normal(size=(8, 40))
    labels = np.arange(classes).repeat(each)
    noise = np.random.default_rng(seed).normal(0, 1.3, (len(labels), 40))
    return centres[labels] + noise, NAMES[labels]


def hits(classifier):
    signals, labels = samples(100, 1)
    return (classifier.predict(signals) == labels).reshape(8, -1).mean(axis=1)


@pytest.fixture(scope="module")
def weak():
    return Classifier.train(*samples(1, 2), atoms_per_class=1, nonzeros=3)


def test_enough_samples_give_a_good_classifier():
    assert hits(Classifier.train(*samples(30, 2), nonzeros=3)).mean() > 0.9


def test_new_samples_improve_a_weak_classifier(weak):
    assert hits(weak.enhanced(*samples(8, 3))).mean() > hits(weak).mean() + 0.1


def test_classes_without_new_samples_are_not_forgotten(weak):
    before, after = hits(weak), hits(weak.enhanced(*samples(8, 3, classes=4)))
    assert after[:4].mean() > before[:4].mean() + 0.1
    assert after[4:].mean() > before[4:].mean() - 0.15


def test_labels_must_fit(weak):
    signals, labels = samples(1, 2)
    with pytest.raises(ValueError, match="one label for each"):
        Classifier.train(signals, labels[1:])
    with pytest.raises(ValueError, match="new to this classifier"):
        weak.enhanced(signals[:1], ["z"])
