PYTHON ?= python3
DEMO := .venv
TEST := .venv-test
SLICER_PYTHON ?= python3.12
SLICER := .venv-slicer
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PROSTATTENTION_THREADS=1
# Off-screen rendering for the Slicer tests, the DICOM validator, and what talks to the
# tests' PACS.
SYSTEM_PACKAGES := libosmesa6 libgl1 libegl1 libglib2.0-0 libfontconfig1 libdbus-1-3 \
	libxkbcommon0 libx11-6 fonts-dejavu-core dicom3tools git dcmtk curl libsocket-wrapper
ORTHANC := build/orthanc
DEFAULT_FP_PER_PATIENT := 1
TRAIN := $(TEST)/bin/prostattention train --name bundled --guided-development
ADD_CLASSIFIER = $(ONE_THREAD) $(TRAIN) "$(DATA)/lesion-crops" --research-only --repeats 1 \
	--cohort-name PROSTATEx --licence "CC BY 3.0"
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test test-slicer-versions system-packages bundled-model

demo: $(DEMO)/ready
	$(DEMO)/bin/prostattention demo -o demo-output

test: system-packages $(ORTHANC)/ready $(TEST)/ready
	$(TEST)/bin/ruff format --check .
	$(TEST)/bin/ruff check .
	$(TEST)/bin/mypy
	$(TEST)/bin/lint-imports
	$(ONE_THREAD) $(TEST)/bin/pytest --numprocesses 2 --dist loadfile

test-slicer-versions: system-packages $(ORTHANC)/ready $(SLICER)/ready
	$(ONE_THREAD) $(SLICER)/bin/pytest --numprocesses 2 --dist loadfile Testing/core

# The recipe of the bundled model. The detector's training resumes where it stopped.
bundled-model: $(TEST)/ready
	$(if $(DATA),,$(error Set DATA to the folder that holds exams/, t2w-only/ and lesion-crops/))
	$(TEST)/bin/python Testing/benchmarks/training_cohort.py "$(DATA)" build/cohort.csv
	$(ONE_THREAD) $(TRAIN) build/cohort.csv -o build/detector --epochs 300 --folds 3 --seed 0 \
		--jobs 2 --device cpu --cohort-name "PROSTATEx and PI-CAI" --licence "CC BY-NC 4.0" \
		--findings "$(DATA)/lesion-crops" --findings-name PROSTATEx \
		--default-fp-per-patient $(DEFAULT_FP_PER_PATIENT)
	rm -rf build/radiomics build/gleason build/bundled-model
	$(ADD_CLASSIFIER) --model build/detector -o build/radiomics --preset radiomics
	$(ADD_CLASSIFIER) --model build/radiomics -o build/gleason --preset xmasnet --head gleason
	$(ADD_CLASSIFIER) --model build/gleason -o build/bundled-model --preset xmasnet \
		--images adc --crop fitted
	cp build/bundled-model/*.* ProstAttention/ProstAttentionLib/model/bundled/

$(DEMO)/ready: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install --quiet --editable .
	touch $@

$(TEST)/ready: pyproject.toml
	$(PYTHON) -m venv $(TEST)
	$(TEST)/bin/python -m pip install --quiet "pip>=25.1"
	$(TEST)/bin/python -m pip install --quiet --editable ".[torch]" --group test
	touch $@

$(SLICER)/ready: pyproject.toml
	$(SLICER_PYTHON) -m venv $(SLICER)
	$(SLICER)/bin/python -m pip install --quiet "pip>=25.1"
	$(SLICER)/bin/python -m pip install --quiet --editable ".[torch]" --group slicer-versions
	touch $@

# Debian's Orthanc is unpacked here, because installing it would start a server for the whole system.
$(ORTHANC)/ready:
	mkdir -p $(ORTHANC)
	@if command -v dpkg >/dev/null; then \
		cd $(ORTHANC) && rm -f orthanc_*.deb && \
		$(SUDO) apt-get update -qq && apt-get download -qq orthanc && \
		$(SUDO) apt-get satisfy -qq --yes --no-install-recommends \
			"$$(dpkg-deb --field orthanc_*.deb Depends)" && \
		dpkg-deb --extract orthanc_*.deb .; \
	else \
		echo "Not Debian or Ubuntu: put Orthanc on the PATH"; \
	fi
	touch $@

system-packages:
	@if ! command -v dpkg >/dev/null; then \
		echo "Not Debian or Ubuntu: install the equivalents of $(SYSTEM_PACKAGES)"; \
	elif ! dpkg --status $(SYSTEM_PACKAGES) >/dev/null 2>&1; then \
		$(SUDO) apt-get update -qq && \
		$(SUDO) apt-get install -qq --yes --no-install-recommends $(SYSTEM_PACKAGES); \
	fi
