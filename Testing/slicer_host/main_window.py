"""Stands in for Slicer's main window, its two themes, and the Sample Data module."""

import types

import slicer
from PyQt5.QtCore import Qt
from PyQt5.QtGui import QColor, QPalette
from PyQt5.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QMainWindow,
    QMenu,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

PANEL_SIZE = (420, 900)
_THEMES = {
    "light": {"Window": "#ffffff", "Base": "#ffffff", "Button": "#fcfcfc", "Link": "#0000ff"},
    "dark": {"Window": "#323232", "Base": "#1e1e1e", "Button": "#323232", "Link": "#5ca6ff"},
}


class MainWindow(QMainWindow):
    """A module's panel in a scroll area, beside a widget that takes the keys as a view does."""

    def __init__(self, layout_manager):
        super().__init__(objectName="qSlicerMainWindow")
        self.layout_menu, button = QMenu(self), QToolButton()
        button.setMenu(self.layout_menu)
        bar = self.addToolBar("Layout")
        bar.setObjectName("ViewToolBar")
        bar.addWidget(button)
        self.layout_menu.triggered.connect(lambda action: layout_manager.setLayout(action.data()))
        layout_manager._on_change = self._trigger_action

        self.panel, self.view = QWidget(), QWidget(focusPolicy=Qt.StrongFocus)
        QVBoxLayout(self.panel).setContentsMargins(4, 4, 4, 4)
        self.scroll_area = QScrollArea(widgetResizable=True, frameShape=QScrollArea.NoFrame)
        self.scroll_area.setWidget(self.panel)
        self.scroll_area.setFixedSize(*PANEL_SIZE)
        self.setCentralWidget(QWidget())
        row = QHBoxLayout(self.centralWidget())
        row.addWidget(self.scroll_area)
        row.addWidget(self.view)

    def _trigger_action(self, number):
        """Slicer triggers a layout's action whenever the layout changes to it."""
        for action in self.layout_menu.actions():
            if action.data() == number:
                action.trigger()


def set_theme(name):
    palette = QPalette(QColor(_THEMES[name]["Button"]), QColor(_THEMES[name]["Window"]))
    for role, colour in _THEMES[name].items():
        palette.setColor(getattr(QPalette, role), QColor(colour))
    palette.setColor(QPalette.Highlight, QColor("#2f7fc8"))
    palette.setColor(QPalette.HighlightedText, QColor("white"))
    palette.setColor(QPalette.PlaceholderText, QColor("gray"))
    QApplication.setPalette(palette)
    # A widget with a style sheet keeps the palette that it was polished with.
    for widget in QApplication.allWidgets():
        if widget.styleSheet():
            widget.setStyleSheet(widget.styleSheet())


class SampleDataLogic:
    @staticmethod
    def sampleDataSourcesByCategory(category):
        return slicer.modules.sampleDataSources.get(category, [])

    @staticmethod
    def registerCustomSampleDataSource(category, sampleName, customDownloader, thumbnailFileName):
        source = types.SimpleNamespace(
            sampleName=sampleName,
            customDownloader=customDownloader,
            thumbnailFileName=thumbnailFileName,
        )
        slicer.modules.sampleDataSources.setdefault(category, []).append(source)
