pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

function(weir_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 150 SKIP_RETURN_CODE 77)
  set_property(TEST ${name} PROPERTY ENVIRONMENT
               "LUA_PATH_5_4=${CMAKE_CURRENT_SOURCE_DIR}/?.lua\;\;"
               "LUA_CPATH_5_4=${CMAKE_CURRENT_BINARY_DIR}/?.so\;\;"
               # With this interception, LeakSanitizer now and then crashes on the thread-local data of loaded libraries.
               "ASAN_OPTIONS=intercept_tls_get_addr=0"
               "no_proxy=127.0.0.1" "WEIR_BUILD=${PROJECT_BINARY_DIR}"
               "WEIR_CFLAGS=${CMAKE_C_FLAGS} $<$<BOOL:${WEIR_SANITIZE}>:-fsanitize=address,undefined>")
endfunction()

file(GLOB engine_tests CONFIGURE_DEPENDS engine/*_test.c)
foreach(source IN LISTS engine_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE engine PkgConfig::CMOCKA)
  set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  weir_test(engine/${name} ${name})
endforeach()

target_link_options(platform_test PRIVATE -Wl,--wrap=open,--wrap=uv_available_parallelism)

add_executable(embedding module/embedding.c)
target_link_libraries(embedding PRIVATE library module_api lua uv PkgConfig::CMOCKA)
add_dependencies(embedding weir) # for its drivers
set_target_properties(embedding PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
weir_test(embedding embedding)

# Never built here: this gives the linter their flags, and cli/install_test and the scripts build them.
file(GLOB c_examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*/*.c bench/*.c fuzz/*.c)
add_library(c_examples OBJECT EXCLUDE_FROM_ALL ${c_examples})
target_include_directories(c_examples PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(c_examples PRIVATE module_api)

add_library(probe MODULE module/probe.c)
target_link_libraries(probe PRIVATE module_api Threads::Threads)
add_library(faults MODULE module/faults.c)
target_link_libraries(faults PRIVATE module_api ${CMAKE_DL_LIBS})
set_target_properties(probe faults PROPERTIES PREFIX "")

add_library(syncs MODULE support/syncs.c)

pkg_check_modules(RDKAFKA REQUIRED IMPORTED_TARGET rdkafka)
add_executable(kafka_cluster support/kafka_cluster.c)
target_link_libraries(kafka_cluster PRIVATE PkgConfig::RDKAFKA)

# Suites in lua/ run inside weir, on virtual time. Those in cli/ start weir and watch it from outside.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} lua/*_test.lua cli/*_test.lua)
if(WEIR_SANITIZE)
  list(REMOVE_ITEM suites cli/build_example_test.lua) # its time is the compiler's
endif()
foreach(suite IN LISTS suites)
  set(clock "")
  if(suite MATCHES "^lua/")
    set(clock --virtual-time=2026-01-01T00:00:00Z)
  endif()
  string(REGEX REPLACE "\\.lua$" "" name ${suite})
  weir_test(${name} weir ${clock} --seed 1 tests/${suite})
endforeach()

weir_test(simulator weir --virtual-time --memory 2M tests/simulator/main.lua 1 500)
weir_test(simulator/stored_jobs weir --virtual-time tests/simulator/stored_jobs.lua 1 12)
weir_test(simulator/workflows weir --virtual-time tests/simulator/workflows.lua 1 4)

weir_test(crash/sqlite weir tests/crash/main.lua 12)
weir_test(crash/fleet weir tests/crash/fleet.lua 5000 redis)
weir_test(crash/fleet_on_postgres weir tests/crash/fleet.lua 1500 postgres)
weir_test(crash/failover weir tests/crash/failover.lua 2)
weir_test(crash/workflows weir tests/crash/workflows.lua 20)

add_executable(sweep sweep/sweep.c sweep/refusing.c sweep/server.c)
target_link_libraries(sweep PRIVATE bindings)
add_dependencies(sweep weir) # for its drivers
target_link_options(sweep PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc)
set_target_properties(sweep PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Only there does each allocation reach malloc, and each leak get found.
if(WEIR_SANITIZE)
  foreach(driver IN ITEMS fs http postgres process sqlite threads)
    target_sources(${driver}_driver PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/sweep/refusing.c)
    target_link_options(${driver}_driver PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc)
  endforeach()
  file(GLOB scenarios CONFIGURE_DEPENDS sweep/*.lua)
  foreach(scenario IN LISTS scenarios)
    get_filename_component(name ${scenario} NAME_WE)
    weir_test(sweep/${name} sweep ${scenario})
    set_tests_properties(sweep/${name} PROPERTIES LABELS sweep)
  endforeach()
  weir_test(sweep/sql_on_postgres weir tests/support/sweep_on_postgres.lua)
  set_tests_properties(sweep/sql sweep/sql_on_postgres PROPERTIES LABELS sweep TIMEOUT 600)
else()
  set_target_properties(sweep PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
