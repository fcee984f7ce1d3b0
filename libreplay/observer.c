#include "libreplay/observer.h"

void replay_observer_add(Observer *observer)
{
    observer->next = replayer.candidates;
    replayer.candidates = observer;
}

void replay_observers_start(void)
{
    while (replayer.candidates) {
        Observer *observer = replayer.candidates;
        replayer.candidates = observer->next;
        if (!observer->start || observer->start()) {
            observer->next = replayer.observers;
            replayer.observers = observer;
        }
    }
}

void replay_observers_begin(Call *call)
{
    for (const Observer *observer = replayer.observers; observer; observer = observer->next)
        if (observer->begin)
            observer->begin(call);
}

void replay_observers_end(Call *call, int result)
{
    for (const Observer *observer = replayer.observers; observer; observer = observer->next)
        if (observer->end)
            observer->end(call, result);
}

void replay_observers_event(const Event *event, uint64_t position)
{
    for (const Observer *observer = replayer.observers; observer; observer = observer->next)
        if (observer->event)
            observer->event(event, position);
}

void replay_observers_finish(void)
{
    const Observer *observer = replayer.observers;
    replayer.observers = NULL;
    for (; observer; observer = observer->next)
        if (observer->finish)
            observer->finish();
}
