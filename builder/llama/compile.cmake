# The Makefile has CMake read this at the start of llama.cpp's project, to shorten its compile.
# It leaves ggml alone, which does all the arithmetic.

# wazn never loads the common library.
set(LLAMA_BUILD_COMMON OFF)

# Most of libllama only reads files and describes graphs. That part is optimised lightly, and
# compiled many files at a time, so that they share their headers and templates.
function(wazn_compile_quickly)
    set(src "${CMAKE_CURRENT_SOURCE_DIR}/src")
    target_compile_options(llama PRIVATE -Og)
    file(GLOB joined "${src}/llama*.cpp")
    # One has a name twice over, and the other includes each system's own headers.
    list(FILTER joined EXCLUDE REGEX "(dsv4|mmap)\\.cpp$")
    set_source_files_properties(${joined} TARGET_DIRECTORY llama
        PROPERTIES SKIP_UNITY_BUILD_INCLUSION OFF)
    # These loop over tokens, or over pairs of them.
    set(busy llama-batch.cpp llama-graph.cpp llama-kv-cache.cpp llama-vocab.cpp unicode.cpp)
    list(TRANSFORM busy PREPEND "${src}/")
    set_source_files_properties(${busy} TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O2)
endfunction()
cmake_language(DEFER CALL wazn_compile_quickly)
