/* The texts of the files in drivers/. They travel as arguments, so a sandbox needs no copy. */
#pragma once

extern const char fp_driver_python[], fp_driver_warm_python[], fp_driver_node[], fp_driver_bash[];
