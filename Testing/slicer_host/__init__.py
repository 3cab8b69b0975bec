"""Runs the module without desktop Slicer.

The scene, its storage, the logics and the renderers are Slicer's own, from `slicer-core`. This
package stands in for the Qt side, as strictly as PythonQt. Add a case to a stand-in only after
reading it in Slicer's or CTK's header as a property, an invokable, a slot or a signal.
"""

import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
