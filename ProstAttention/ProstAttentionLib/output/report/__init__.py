"""Pictures and HTML that the report, the evaluation page and the Slicer panel share."""
