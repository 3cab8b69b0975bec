"""The gland, the slider with its curve, the lesion table and the overlays."""

import math
from functools import partial

from slicer.i18n import tr as _

from ProstAttentionLib.characterisation.radiomics.first_order import FIRST_ORDER
from ProstAttentionLib.files.typed_numbers import PSA_IS_A_BOUND, parse_psa
from ProstAttentionLib.results import wording
from ProstAttentionLib.results.result import Findings, Lesion
from ProstAttentionSlicer.display import views
from ProstAttentionSlicer.display.appearance import listed_lesions
from ProstAttentionSlicer.display.radiomics_overlay import overlay_range
from ProstAttentionSlicer.panel.froc_plot import froc_pixmap
from ProstAttentionSlicer.panel.lesion_table import LesionTable, legend
from ProstAttentionSlicer.panel.section import Panel, show_text
from ProstAttentionSlicer.scene.points import placed_points
from ProstAttentionSlicer.scene.record import Record, Switch
from ProstAttentionSlicer.scene.result import SceneResult

_NARROWEST_SLIDER = 2
_MAP_KEYS = ("", *FIRST_ORDER)


class FindingsSection:
    """Shows the selected exam's findings, and knows which lesion the reader has picked."""

    def __init__(self, panel: Panel) -> None:
        self._panel, ui = panel, panel.ui
        self._listed: list[Lesion] = []
        self._table = LesionTable(ui.lesionTable)
        self._picked_id: int | None = None
        self._record_node: object = None
        self._psa: float | None = None
        self._switches = {
            Switch.SIGNIFICANT_ONLY: ui.significantBox,
            Switch.HEAT_MAP: ui.heatMapBox,
            Switch.GLEASON_MAP: ui.gleasonMapBox,
            Switch.ZONES: ui.zonesBox,
        }
        for switch, box in self._switches.items():
            panel.on(box, "toggled(bool)", partial(self._turn, switch))
        for name in FIRST_ORDER.values():
            ui.radiomicsBox.addItem(name)
        panel.on(ui.radiomicsBox, "activated(int)", self._pick_map)
        panel.on(ui.slider, "valueChanged(double)", self._move_slider)
        panel.on(ui.psaEdit, "editingFinished()", self._enter_psa)
        # A click on the row that is selected already must bring the views back too.
        for signal in ("itemSelectionChanged()", "cellClicked(int,int)"):
            panel.on(ui.lesionTable, signal, self._pick_row)

    @property
    def picked(self) -> Lesion | None:
        """The lesion of the selected row."""
        return next((lesion for lesion in self._listed if lesion.id == self._picked_id), None)

    def refresh(self) -> None:
        """Show the findings, or hide the section if there are none."""
        ui, result = self._panel.ui, self._panel.result
        ui.findingsSection.visible = result is not None
        if result is None:
            self._listed, self._record_node = [], None
            self._table.show([], [], None)
            return
        findings, self._listed = result.findings, listed_lesions(result.record)
        is_new = result.record.node is not self._record_node
        if is_new:
            self._record_node = result.record.node
            self._picked_id = self._listed[0].id if self._listed else None
        if is_new or findings.psa != self._psa:
            self._psa = findings.psa
            ui.psaEdit.text = "" if findings.psa is None else f"{findings.psa:g}"
        for switch, box in self._switches.items():
            box.checked = result.record.is_on(switch)
        self._show_gland(findings)
        self._show_slider(findings)
        self._show_table(findings, result)
        self._show_map(result.record)

    def _show_gland(self, findings: Findings) -> None:
        ui = self._panel.ui
        show_text(ui.warningLabel, "\n".join(wording.warnings(findings)))
        ui.glandLabel.text = _("Gland {volume}").format(volume=wording.gland_volume_text(findings))
        ui.glandDetailsLabel.text = " ".join(wording.gland_details(findings))
        model = findings.model
        ui.modelLabel.text = (
            _("Model {name} {version}, run on the {device}.").format(
                name=model.name, version=model.version, device=model.device_name
            )
            + f" {wording.alignment_text(findings)}".rstrip()
        )

    def _show_slider(self, findings: Findings) -> None:
        ui, curve, point = self._panel.ui, findings.calibration, findings.operating_point
        widest = math.ceil(
            max(_NARROWEST_SLIDER, curve.rate(curve.points[-1]), point.fp_per_patient)
        )
        ui.slider.maximum = widest
        ui.slider.value = point.fp_per_patient
        ui.plotLabel.setPixmap(froc_pixmap(curve, point, widest))
        ui.accuracyLabel.text = curve.describe(point.threshold)

    def _show_table(self, findings: Findings, result: SceneResult) -> None:
        ui, hidden = self._panel.ui, len(findings.shown) - len(self._listed)
        points = [(label, result.opinions_at(at)) for label, at in placed_points(result.record)]
        self._table.show(self._listed, points, findings)
        asked = [
            *(lesion.second_opinions for lesion in self._listed),
            *(one for _label, one in points),
        ]
        show_text(ui.opinionLabel, wording.opinion_key(one for each in asked for one in each))
        if self.picked:
            ui.lesionTable.selectRow(self._listed.index(self.picked))
        else:
            ui.lesionTable.clearSelection()
        show_text(ui.emptyLabel, "" if self._listed else wording.NO_CANDIDATE)
        ui.legendLabel.text = legend(findings)
        label = _("Significant lesions only, by the {status}").format(
            status=wording.grade_status(findings)
        )
        count = _(" (hides {count})").format(count=hidden)
        ui.significantBox.text = label + count if ui.significantBox.checked else label

    def _show_map(self, record: Record) -> None:
        ui, limits = self._panel.ui, overlay_range(record)
        ui.radiomicsBox.currentIndex = _MAP_KEYS.index(record.radiomics_map if limits else "")
        ui.radiomicsLabel.text = _("cyan {:.4g} to yellow {:.4g}").format(*limits) if limits else ""

    def _pick_map(self) -> None:
        if result := self._panel.result:
            result.show_radiomics_map(_MAP_KEYS[self._panel.ui.radiomicsBox.currentIndex])

    def _move_slider(self) -> None:
        if result := self._panel.result:
            result.set_operating_point(round(self._panel.ui.slider.value, 2))

    def _turn(self, switch: Switch) -> None:
        if result := self._panel.result:
            result.turn(switch, on=self._switches[switch].checked)

    def _enter_psa(self) -> None:
        text = self._panel.ui.psaEdit.text.strip()
        if result := self._panel.result:
            psa = parse_psa(text) if text else None
            result.set_psa(psa)
            if text and psa is None:
                show_text(self._panel.ui.errorLabel, PSA_IS_A_BOUND)

    def _pick_row(self) -> None:
        row, result = self._panel.ui.lesionTable.currentRow(), self._panel.result
        if result and 0 <= row < len(self._listed):
            self._picked_id = self._listed[row].id
            result.centre_on(self._picked_id)
        elif result and 0 <= row - len(self._listed) < len(points := placed_points(result.record)):
            self._picked_id = None
            views.centre_on(points[row - len(self._listed)][1])
