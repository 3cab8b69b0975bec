"""A `qt` module with PythonQt's rules, on top of PyQt5.

Properties are values, signals are connected by signature, keyword arguments and new attributes
are refused, and an exception in a slot is swallowed, here into `slot_errors`.
"""

import inspect
import traceback
import types

from PyQt5 import QtCore, QtGui, QtWidgets

application = QtWidgets.QApplication.instance() or QtWidgets.QApplication(["host"])
application.setStyle("Fusion")
_font = application.font()
_font.setPixelSize(12)
application.setFont(_font)
slot_errors = []


def unwrap(value):
    return value._target if isinstance(value, Wrapped) else value


def wrap(value):
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    return Wrapped(value) if isinstance(value, QtCore.QObject) else value


class Wrapped:
    """A Qt object or class, as module code sees it. It cannot be subclassed or type-tested."""

    def __init__(self, target):
        self.__dict__["_target"] = target

    def __call__(self, *arguments, **keywords):
        if keywords:
            raise ValueError("PythonQt takes no keyword arguments")
        return wrap(self._target(*map(unwrap, arguments)))

    def __getattr__(self, name):
        if found := self._property(name):
            return wrap(found.read(self._target))
        if name == "connect":
            return self._connect
        case = getattr(self._target, name)
        if name.startswith("_") or isinstance(case, QtCore.pyqtBoundSignal):
            raise AttributeError(f"{name} is private, or a signal to be connected by signature")
        return Wrapped(case) if callable(case) else case

    def __setattr__(self, name, value):
        found = self._property(name)
        if not (found and found.isWritable() and found.write(self._target, unwrap(value))):
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name}")

    def __eq__(self, other):
        return self._target is unwrap(other)

    def __hash__(self):
        return id(self._target)

    def _property(self, name):
        if not isinstance(self._target, QtCore.QObject):
            return None
        meta = self._target.metaObject()
        index = meta.indexOfProperty("objectName" if name == "name" else name)
        return meta.property(index) if index >= 0 else None

    def _connect(self, signature, function):
        name, _, listed = signature.rstrip(")").partition("(")
        if signature in getattr(self._target, "VTK_SIGNALS", {}):
            name = self._target.VTK_SIGNALS[signature]
        elif self._target.metaObject().indexOfSignal(signature) < 0:
            raise RuntimeError(f"There is no signal {signature}; Slicer would only log this")
        offered = len(listed.split(",")) if listed else 0
        parameters = inspect.signature(function).parameters.values()
        takes_all = any(one.kind is one.VAR_POSITIONAL for one in parameters)
        count = offered if takes_all else min(offered, len(parameters))

        def slot(*arguments):
            try:
                function(*map(wrap, arguments[:count]))
            except Exception:  # noqa: BLE001
                slot_errors.append(traceback.format_exc())

        getattr(self._target, name).connect(slot)
        return True


def build_qt_module():
    qt = types.ModuleType("qt")
    for source in (QtCore, QtGui, QtWidgets):
        for name, case in vars(source).items():
            # Python threads starve in Slicer, so module code gets no way to start Qt's either.
            if name.startswith("Q") and "Thread" not in name:
                setattr(qt, name, Wrapped(case))
    qt.Qt = QtCore.Qt
    return qt
