# Builds libcubinkit.a. For another machine, set CXX and AR.
CXXFLAGS ?= -O2
# Without these, results would differ from machine to machine.
EXACT := -std=c++20 -fPIC -pthread -fvisibility=hidden -ffp-contract=off -fsigned-char
FOLDERS := . devices/cpu devices/cpu/standalone
OBJECTS := $(patsubst %.cpp,%.o,$(wildcard $(FOLDERS:=/*.cpp)))

libcubinkit.a: $(OBJECTS)
	$(AR) rcs $@ $^

%.o: %.cpp $(wildcard $(FOLDERS:=/*.h))
	$(CXX) $(CXXFLAGS) $(EXACT) -c $< -o $@

clean:
	$(RM) libcubinkit.a $(OBJECTS)
