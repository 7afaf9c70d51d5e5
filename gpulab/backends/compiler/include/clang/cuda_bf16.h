// The emulator has no bfloat16. With this file, the error falls on the line that uses one.
#pragma once
