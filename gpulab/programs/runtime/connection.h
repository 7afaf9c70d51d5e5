// A program's end of the pipes to the emulator. connection.py is the other end.
//
// The program sends a call, and then does what it is told until the call is done. So all that the
// calls mean is written in Python, and this side only reads and writes the program's memory.
#pragma once

#include <string.h>

#include "host_arrays.h"
#include "system.h"

// A line of the user's code. host_marks.py has each line store one of these as it runs.
struct HostLine {
    const char* file;
    int number, ignores_result;
};
extern "C" __thread const HostLine* gpulab_line;  // macOS would hide a thread_local
extern "C" uint64_t gpulab_is_watching;

namespace connection {

enum Command : uint64_t { DONE, READ, WRITE, PRINT, CALL, MAP, UNMAP, WATCH, EXTENT };

// The start of the shared file, where a program that crashes leaves word of it.
struct Crash {
    uint64_t signal, address, is_write, line;
    char file[4096];
};

inline uint64_t to_python, from_python, lifeline, shared_file;
inline Crash* crash;
inline thread_local bool is_in_a_call;

inline void receive(void* data, size_t size) {
    for (char* at = (char*)data; size;) {
        long long count = read_some(from_python, at, size);
        if (count <= 0) fflush(stdout), _Exit(1);  // gpulab has ended the run
        at += count, size -= count;
    }
}

inline void send(const void* data, size_t size) {
    for (const char* at = (const char*)data; size;) {
        long long count = write_some(to_python, at, size);
        if (count <= 0) fflush(stdout), _Exit(1);
        at += count, size -= count;
    }
}

// While `check` watches some of the host's memory, the accesses to it are listed here. Those of
// one line that follow on from each other are one entry.
struct Access {
    uint64_t start, end;
    const HostLine* line;
    uint64_t is_write;
};
constexpr int MAX_WATCHED = 64, MAX_ACCESSES = 4096;
inline uint64_t watched[MAX_WATCHED][2];
inline Access accesses[MAX_ACCESSES];
inline uint64_t access_count;

struct Lock {
    static inline bool is_taken;
    Lock() {
        while (__atomic_test_and_set(&is_taken, __ATOMIC_ACQUIRE)) pause_briefly();
        is_in_a_call = true;
    }
    ~Lock() {
        is_in_a_call = false;
        __atomic_clear(&is_taken, __ATOMIC_RELEASE);
    }
};

// Memory goes through a buffer, so that a bad pointer crashes as it would in memcpy.
inline void transfer(Command command, char* address, size_t size) {
    static char buffer[1 << 16];
    for (size_t done = 0, count; done < size; done += count) {
        count = size - done < sizeof buffer ? size - done : sizeof buffer;
        if (command == READ) send(memcpy(buffer, address + done, count), count);
        else receive(buffer, count);
        if (command == WRITE) memcpy(address + done, buffer, count);
        if (command == PRINT) fwrite(buffer, 1, count, stdout);
    }
}

// The caller holds the Lock.
inline int exchange(const char* name, const uint64_t* arguments, uint64_t count) {
    fflush(stdout);  // a kernel may take long, and gpulab may have something to say
    const HostLine* line = gpulab_line;
    uint64_t header[] = {strlen(name), count, thread_number(), (uint64_t)line, access_count};
    send(header, sizeof header);
    send(name, strlen(name));
    send(arguments, count * sizeof(uint64_t));
    send(accesses, access_count * sizeof(Access));
    access_count = 0;
    while (true) {
        uint64_t words[5], answer = 0;
        receive(words, sizeof words);
        auto [command, a, b, c, d] = words;
        switch (command) {
            case DONE: return gpulab_line = line, a;
            case READ:
            case WRITE: transfer(Command(command), (char*)a, b); continue;
            case PRINT: transfer(PRINT, nullptr, a), fflush(stdout); continue;
            case WATCH: receive(watched, a * sizeof watched[0]), gpulab_is_watching = a; continue;
            case EXTENT: {
                host_arrays::Extent found = host_arrays::around(a);
                send(&found, sizeof found);
                continue;
            }
            case CALL: ((void (*)(uint64_t, uint64_t, uint64_t))a)(b, c, d); break;
            case MAP: answer = (uint64_t)map_file(shared_file, c, b, (void*)a); break;
            case UNMAP: unmap((void*)a, b); break;
        }
        send(&answer, sizeof answer);
    }
}

// Work runs when a call waits for it. But a program may wait for a callback in its own way, as on
// a condition variable. So, once it has one, this thread reports when the program has gone quiet.
inline bool has_called_lately;
inline void report_silences() {
    while (true) {
        sleep_for(500);
        Lock lock;
        if (!has_called_lately) exchange("gpulabIdle", nullptr, 0);
        has_called_lately = false;
    }
}

inline int call(const char* name, const uint64_t* arguments, uint64_t count) {
    if (is_in_a_call) return cudaErrorNotPermitted;  // from a stream's callback
    Lock lock;
    static bool has_callbacks;
    bool is_callback =
        !strcmp(name, "cudaLaunchHostFunc") || !strcmp(name, "cudaStreamAddCallback");
    if (is_callback && !has_callbacks) has_callbacks = true, start_thread(report_silences);
    has_called_lately = true;
    int code = exchange(name, arguments, count);
    for (auto& each : host_arrays::variables) each = {};
    return code;
}

inline void note_access(uint64_t start, uint64_t size, uint64_t is_write) {
    bool is_watched = false;
    for (uint64_t i = 0; i < gpulab_is_watching; i++)
        is_watched |= start < watched[i][1] && start + size > watched[i][0];
    if (!is_watched || is_in_a_call) return;  // a callback has its place in a stream
    Lock lock;
    for (uint64_t back = 1; back <= 8 && back <= access_count; back++) {
        Access& earlier = accesses[access_count - back];
        bool follows = earlier.start <= start && start <= earlier.end;
        if (follows && earlier.line == gpulab_line && earlier.is_write == is_write) {
            if (start + size > earlier.end) earlier.end = start + size;
            return;
        }
    }
    if (access_count == MAX_ACCESSES) exchange("gpulabFlush", nullptr, 0);
    accesses[access_count++] = {start, start + size, gpulab_line, is_write};
}

// False unless gpulab has started this program to run it on the emulator.
inline bool open() {
    const char* handles = getenv("GPULAB_CONNECTION");
    if (!handles || !*handles) return false;
    uint64_t* all[] = {&to_python, &from_python, &lifeline, &shared_file};
    for (uint64_t* handle : all)
        keep_from_children(*handle = strtoull(handles, (char**)&handles, 10));
    set_variable("GPULAB_CONNECTION", "");
    crash = (Crash*)map_file(shared_file, 0, sizeof(Crash), nullptr);
    atexit([] { call("gpulabFlush", nullptr, 0); });
    start_thread([] {  // nothing is ever written to the lifeline: it only closes when Python dies
        char byte;
        read_some(lifeline, &byte, 1);
        _Exit(1);
    });
    return true;
}

}  // namespace connection
