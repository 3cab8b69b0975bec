cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(ProstAttention)

# The Extensions Index reads these lines as text, so they hold no variables.
set(EXTENSION_HOMEPAGE "https://example.org/ProstAttention")
set(EXTENSION_CONTRIBUTORS "The ProstAttention contributors")
set(EXTENSION_DESCRIPTION "Finds, scores and grades suspected prostate lesions on T2w and ADC. Research use only.")
set(EXTENSION_ICONURL "https://example.org/ProstAttention/raw/main/Resources/ProstAttention.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/ProstAttention/raw/main/Resources/Screenshots/review.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(ProstAttention)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
