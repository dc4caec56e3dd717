/* StarPU-MPI with implicit dependencies and transfers. The STARPU_* settings come from sides.rs. */
#include "common.h"

#include <cblas.h>
#include <lapacke.h>
#include <starpu_mpi.h>

#define WORLD MPI_COMM_WORLD
#define TILE(i) ((double *)STARPU_MATRIX_GET_PTR(buffers[i]))
#define WORD(i) (*(uint64_t *)STARPU_VARIABLE_GET_PTR(buffers[i]))
#define N ((int)STARPU_MATRIX_GET_NX(buffers[0]))

#define CODELET(NAME, BODY, COUNT, ...)                                     \
    static void NAME##_cpu(void *buffers[], void *arg) { (void)arg; BODY; } \
    static struct starpu_codelet NAME = {.cpu_funcs = {NAME##_cpu}, .nbuffers = COUNT, .modes = {__VA_ARGS__}}

CODELET(follow, WORD(1) = WORD(0) + 1, 2, STARPU_R, STARPU_RW);
CODELET(potrf, CHECK(LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', N, TILE(0), N) == 0), 1, STARPU_RW);
CODELET(trsm, cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, N, N, 1, TILE(0), N, TILE(1), N),
        2, STARPU_R, STARPU_RW);
CODELET(syrk, cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, N, N, -1, TILE(0), N, 1, TILE(1), N),
        2, STARPU_R, STARPU_RW);
CODELET(gemm, cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, N, N, N, -1, TILE(0), N, TILE(1), N, 1, TILE(2), N),
        3, STARPU_R, STARPU_R, STARPU_RW);

#define INSERT(codelet, ...) CHECK(starpu_mpi_task_insert(WORLD, &codelet, __VA_ARGS__, 0) == 0)

static starpu_mpi_tag_t tags;

static double when_all_are_done(void)
{
    starpu_mpi_wait_for_all(WORLD);
    starpu_mpi_barrier(WORLD);
    return starpu_timing_now() * 1e-6;
}

/* Where the MPI thread is also the worker, it runs tasks only while it expects a message. So each
 * rank expects one from itself, which it sends when its tasks are done. */
static starpu_data_handle_t awake[2];

static double begin(void)
{
    double start = when_all_are_done();
    if (awake[0])
        CHECK(starpu_mpi_irecv_detached(awake[0], rank, tags, WORLD, NULL, NULL) == 0);
    return start;
}

static double finish(double start)
{
    starpu_task_wait_for_all();
    if (awake[0])
        CHECK(starpu_mpi_isend_detached(awake[1], rank, tags++, WORLD, NULL, NULL) == 0);
    return when_all_are_done() - start;
}

static double chain(int calls)
{
    uint64_t word = 0;
    starpu_data_handle_t words[2];
    for (int owner = 0; owner < 2; owner++) {
        int is_own = owner == rank;
        starpu_variable_data_register(&words[owner], is_own ? STARPU_MAIN_RAM : -1, is_own ? (uintptr_t)&word : 0, sizeof word);
        starpu_mpi_data_register(words[owner], tags++, owner);
    }
    double start = begin();
    for (int call = 0; call < calls; call++)
        INSERT(follow, STARPU_R, words[call % 2], STARPU_RW, words[1 - call % 2]);
    double seconds = finish(start);
    starpu_data_unregister(words[0]);
    starpu_data_unregister(words[1]);
    CHECK(rank != 0 || word == (uint64_t)calls);
    return seconds / calls;
}

/* The right-looking order, with the priorities of StarPU's own example. */
static double cholesky(int order, int n)
{
    int count = order / n, rows = grid_rows(), cols = ranks / rows;
    starpu_data_handle_t a[count][count];
    double *tiles[count][count];
#define EACH_TILE for (int i = 0; i < count; i++) for (int j = 0; j <= i; j++)
    EACH_TILE {
        int owner = i % rows * cols + j % cols;
        tiles[i][j] = owner == rank ? aligned_alloc(4096, sizeof(double) * n * n) : NULL;
        for (int place = 0; tiles[i][j] && place < n * n; place++)
            tiles[i][j][place] = element(i * n + place % n, j * n + place / n);
        starpu_matrix_data_register(&a[i][j], tiles[i][j] ? STARPU_MAIN_RAM : -1, (uintptr_t)tiles[i][j], n, n, n, sizeof(double));
        starpu_mpi_data_register(a[i][j], tags++, owner);
    }

    double start = begin();
    for (int k = 0; k < count; k++) {
        int top = 2 * count - 2 * k;
        INSERT(potrf, STARPU_PRIORITY, top, STARPU_RW, a[k][k]);
        for (int i = k + 1; i < count; i++)
            INSERT(trsm, STARPU_PRIORITY, top - i, STARPU_R, a[k][k], STARPU_RW, a[i][k]);
        for (int j = k + 1; j < count; j++) {
            INSERT(syrk, STARPU_PRIORITY, top - 2 * j, STARPU_R, a[j][k], STARPU_RW, a[j][j]);
            for (int i = j + 1; i < count; i++)
                INSERT(gemm, STARPU_PRIORITY, top - i - j, STARPU_R, a[i][k], STARPU_R, a[j][k], STARPU_RW, a[i][j]);
        }
        for (int i = k; i < count; i++)
            starpu_mpi_cache_flush(WORLD, a[i][k]);
    }
    double seconds = finish(start);

    EACH_TILE {
        starpu_data_unregister(a[i][j]);
        for (int place = 0; tiles[i][j] && i > j && place < n * n; place++)
            CHECK(tiles[i][j][place] == 1);
        free(tiles[i][j]);
    }
    return seconds;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    int is_chain = strcmp(argv[1], "chain") == 0, first = atoi(argv[2]), second = atoi(argv[3]);
    take_a_core();
    struct starpu_conf conf;
    starpu_conf_init(&conf);
    conf.global_sched_ctx_min_priority = -256;
    conf.global_sched_ctx_max_priority = 256;
    CHECK(starpu_mpi_init_conf(&argc, &argv, 1, WORLD, &conf) == 0);
    starpu_mpi_comm_rank(WORLD, &rank);
    starpu_mpi_comm_size(WORLD, &ranks);
    static char bytes[2];
    for (int i = 0; i < 2 && getenv("STARPU_MPI_DRIVER_CALL_FREQUENCY"); i++)
        starpu_variable_data_register(&awake[i], STARPU_MAIN_RAM, (uintptr_t)&bytes[i], 1);

    /* As many repetitions as variflow has, after a warm-up. */
    double times[4];
    int repetitions = is_chain ? 3 : 1;
    for (int i = 0; i <= repetitions; i++)
        times[i] = is_chain ? chain(second) : cholesky(first, second);
    qsort(times + 1, repetitions, sizeof *times, ascending);
    report(times[1 + repetitions / 2]);
    for (int i = 0; i < 2 && awake[0]; i++)
        starpu_data_unregister(awake[i]);
    starpu_mpi_shutdown();
}
