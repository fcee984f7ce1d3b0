// Linked into endings.c, for the ending that C cannot have.
#include <stdexcept>

extern "C" void throw_uncaught()
{
    throw std::runtime_error("nobody catches this");
}
