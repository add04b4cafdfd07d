# cmake -DNM=nm -DLIBRARY=FILE -DEXPORT=NAME [-DOWN_CODE=ON] -P symbols.cmake
# The library exports that one function. With OWN_CODE it holds no other party's runtime, and may
# import nothing that a guest must not use.

cmake_minimum_required(VERSION 3.18)

function(symbols kind result)
  execute_process(COMMAND ${NM} --dynamic --${kind}-only ${LIBRARY} OUTPUT_VARIABLE listing
                  RESULT_VARIABLE failed)
  if(failed OR NOT listing)
    message(FATAL_ERROR "cannot list the ${kind} symbols of ${LIBRARY}")
  endif()
  string(REGEX REPLACE "[0-9a-f ]* [A-Za-z] ([^@\n]+)[^\n]*\n" "\\1;" listing "${listing}")
  list(REMOVE_ITEM listing "")
  set(${result} ${listing} PARENT_SCOPE)
endfunction()

symbols(defined exported)
if(NOT exported STREQUAL EXPORT)
  message(FATAL_ERROR "${LIBRARY} exports ${exported}, and not just ${EXPORT}")
endif()

# gcc keeps offload code as text. A `parallel` in it aborts now and then: see openmp/launch.h.
file(STRINGS ${LIBRARY} calls REGEX "^call .*GOMP_parallel")
if(calls)
  message(SEND_ERROR "${LIBRARY} starts a parallel region on the device")
endif()

set(forbidden
    # prints
    "std(out|err)" "(__)?v?[fd]?printf(_chk)?" f?puts f?putc putchar fwrite perror "v?(warn|err)x?"
    error syslog "H5Eprint[12]"
    # ends the process
    abort _?exit _Exit quick_exit __assert_fail raise kill H5check_version
    # changes what belongs to the host
    signal __sysv_signal sigaction sigaltstack sigprocmask alarm setitimer setenv unsetenv putenv
    setlocale f?chdir umask "setrlimit(64)?" sched_setaffinity mallopt fork system popen "omp_set_.*"
    H5close H5dont_atexit H5Zunregister "H5PL.*"
    # shares hidden state with the host
    s?rand s?random strtok localtime gmtime
    # what the plugin has for itself, a host can neither displace nor share
    "gsl_.*" "cblas_.*" hypot)
if(OWN_CODE)
  symbols(undefined imported)
  list(FIND imported free sane)
  if(sane EQUAL -1)
    message(FATAL_ERROR "cannot make out the imports of ${LIBRARY}: ${imported}")
  endif()
  foreach(pattern IN LISTS forbidden)
    set(found ${imported})
    list(FILTER found INCLUDE REGEX "^${pattern}$")
    if(found)
      message(SEND_ERROR "${LIBRARY} imports ${found}")
    endif()
  endforeach()
endif()
