/* What the peers share. Each takes a workload and two numbers, and rank 0 prints its time. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

static int rank, ranks;

/* Gives the rank one of the allowed cores, as variflow does. Threads that start later inherit it. */
static void take_a_core(void)
{
    cpu_set_t allowed, own;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && getenv("OMPI_COMM_WORLD_RANK"));
    int place = atoi(getenv("OMPI_COMM_WORLD_RANK")) % CPU_COUNT(&allowed);
    CPU_ZERO(&own);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed) && place-- == 0)
            CPU_SET(core, &own);
    CHECK(sched_setaffinity(0, sizeof own, &own) == 0);
}

/* The ranks stand in a grid of so many rows. */
static int grid_rows(void) { return getenv("GRID_ROWS") ? atoi(getenv("GRID_ROWS")) : 1; }

/* This is L Lᵀ for the L whose lower triangle is all ones. */
static double element(int row, int col) { return (row < col ? row : col) + 1; }

static void report(double seconds)
{
    if (rank == 0)
        printf("figures %.9g\n", seconds);
    fflush(stdout);
}
