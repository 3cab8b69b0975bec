"""Files an exam's nodes under their patient and study in the subject hierarchy.

The items that we add are only numbered, since a scene saves their names. Whose they are is kept
for this session, to be shown on screen.
"""

import uuid
from collections.abc import Iterable, Iterator

import slicer

from ProstAttentionLib.reading.dicom.identity import source_of
from ProstAttentionLib.reading.dicom.series import Series
from ProstAttentionSlicer.scene.dicom_links import opened_series
from ProstAttentionSlicer.scene.volumes import VolumeNode

_OURS = "ProstAttention.Key"
_PATIENT, _STUDY = "Patient", "Study"
"""Slicer's names for the two levels."""

_captions: dict[str, str] = {}


def file_exam(t2w: VolumeNode, others: Iterable[slicer.vtkMRMLNode | None], name: str = "") -> None:
    """Put nodes into the T2w's study, unless they have a place. `name` serves without DICOM."""
    tree, series = _tree(), opened_series(t2w)
    study = _study_of(t2w) or _study_for(series)
    for node in filter(None, (t2w, *others)):
        item = tree.GetItemByDataNode(node) or tree.CreateItem(study, node)
        if tree.GetItemParent(item) == tree.GetSceneItemID():
            tree.SetItemParent(item, study)
    if series is not None:
        source = source_of(series)
        name = ", ".join(
            filter(None, (source.patient_name or source.patient_id or name, source.study_date))
        )
    if name and (key := tree.GetItemAttribute(study, _OURS)):
        _captions[key] = name


def whose(volume: VolumeNode) -> str:
    """Name a volume's patient and study, for the screen."""
    tree, study = _tree(), _study_of(volume)
    if not study:
        return ""
    if key := tree.GetItemAttribute(study, _OURS):
        return _captions.get(key, "")
    items = (tree.GetItemAncestorAtLevel(study, _PATIENT), study)
    return ", ".join(tree.GetItemName(item) for item in items if item)


def exam_name(t2w: VolumeNode) -> str:
    """Name an exam for the screen: by its patient and study, or else by its T2w."""
    return whose(t2w) or t2w.GetName()


def same_study(first: VolumeNode, second: VolumeNode) -> bool | None:
    """Tell whether two volumes are filed in one study, or None if either is in none."""
    studies = (_study_of(first), _study_of(second))
    return studies[0] == studies[1] if all(studies) else None


def remove_empty_items() -> None:
    """Remove our studies and patients that hold nothing any more."""
    tree = _tree()
    for item in reversed(list(_our_items())):
        if not tree.GetNumberOfItemChildren(item):
            tree.RemoveItem(item)


def _tree() -> slicer.vtkMRMLSubjectHierarchyNode:
    return slicer.mrmlScene.GetSubjectHierarchyNode()


def _our_items() -> Iterator[int]:
    tree, items = _tree(), list[int]()
    tree.GetItemChildren(tree.GetSceneItemID(), items, True)
    return (item for item in items if tree.GetItemAttribute(item, _OURS))


def _study_of(volume: VolumeNode) -> int:
    item = _tree().GetItemByDataNode(volume)
    return item and _tree().GetItemAncestorAtLevel(item, _STUDY)


def _study_for(series: Series | None) -> int:
    """Return the study that holds a series' siblings, or a new one."""
    tree, patient = _tree(), 0
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        other, study = opened_series(volume), _study_of(volume)
        # Anonymisers blank and reuse identifiers, so all of them have to be there and agree.
        if not (series and other and study and series.identity.patient_id):
            continue
        if series.identity[:2] == other.identity[:2]:
            if series.identity.study_uid == other.identity.study_uid != "":
                return study
            patient = tree.GetItemAncestorAtLevel(study, _PATIENT)
    if not patient:
        name = slicer.mrmlScene.GenerateUniqueName(_PATIENT)
        patient = tree.CreateSubjectItem(tree.GetSceneItemID(), name)
        tree.SetItemAttribute(patient, _OURS, uuid.uuid4().hex)
    study = tree.CreateStudyItem(patient, slicer.mrmlScene.GenerateUniqueName(_STUDY))
    tree.SetItemAttribute(study, _OURS, uuid.uuid4().hex)
    return study
