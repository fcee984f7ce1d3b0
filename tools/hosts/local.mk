tools_libtools_a_SOURCES += \
    tools/hosts/contact.c tools/hosts/contact.h \
    tools/hosts/hub.c tools/hosts/hub.h \
    tools/hosts/link.c tools/hosts/link.h \
    tools/hosts/live.c tools/hosts/live.h \
    tools/hosts/messages.h \
    tools/hosts/mirror.c tools/hosts/mirror.h
