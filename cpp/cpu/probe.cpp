// Run by the build, to find the best variant for the machine that it runs on.
#include "isa_level.h"

int main() { return regid::isa_level(); }
