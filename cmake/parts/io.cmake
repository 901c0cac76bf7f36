# The loops that turn text into numbers and back.
set_property(SOURCE src/io/table/reader.cpp src/io/table/writer.cpp APPEND PROPERTY COMPILE_OPTIONS -O2)
