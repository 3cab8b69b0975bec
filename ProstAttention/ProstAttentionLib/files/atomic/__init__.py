"""Writes that complete or leave the earlier state, and destroy only what is provably ours."""

from ProstAttentionLib.files.atomic.drafts import draft_folder, remove_drafts, staged_file
from ProstAttentionLib.files.atomic.ownership import check_replaceable, staged_files
from ProstAttentionLib.files.atomic.swap import settled

__all__ = [
    "check_replaceable",
    "draft_folder",
    "remove_drafts",
    "settled",
    "staged_file",
    "staged_files",
]
