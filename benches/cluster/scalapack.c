/* ScaLAPACK's pdpotrf, in blocks of the tile's size. */
#include "common.h"

void Cblacs_get(int, int, int *);
void Cblacs_gridinit(int *, const char *, int, int);
void Cblacs_gridinfo(int, int *, int *, int *, int *);
int numroc_(int *, int *, int *, int *, int *);
void descinit_(int *, int *, int *, int *, int *, int *, int *, int *, int *, int *);
void pdpotrf_(const char *, int *, double *, int *, int *, int *, int *, size_t);

static double cholesky(int grid, int order, int tile)
{
    int rows, cols, row, col, zero = 0, one = 1, info, descriptor[9];
    Cblacs_gridinfo(grid, &rows, &cols, &row, &col);
    int height = numroc_(&order, &tile, &row, &zero, &rows), width = numroc_(&order, &tile, &col, &zero, &cols);
    /* Columns that are a power of two apart would fight over the cache. */
    int stride = height + 8;
    descinit_(descriptor, &order, &order, &tile, &tile, &zero, &zero, &grid, &stride, &info);
    double *a = malloc((size_t)stride * width * sizeof *a);
    CHECK(a && info == 0);
#define GLOBAL(local, place, places) (((local) / tile * (places) + (place)) * tile + (local) % tile)
#define EACH for (int j = 0; j < width; j++) for (int i = 0; i < height; i++)
    EACH a[(size_t)j * stride + i] = element(GLOBAL(i, row, rows), GLOBAL(j, col, cols));

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    pdpotrf_("L", &order, a, &one, &one, descriptor, &info, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;

    CHECK(info == 0);
    EACH CHECK(GLOBAL(i, row, rows) < GLOBAL(j, col, cols) || a[(size_t)j * stride + i] == 1);
    free(a);
    return seconds;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4 && strcmp(argv[1], "cholesky") == 0);
    take_a_core();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int grid;
    Cblacs_get(-1, 0, &grid);
    Cblacs_gridinit(&grid, "Row", grid_rows(), ranks / grid_rows());
    cholesky(grid, atoi(argv[2]), atoi(argv[3]));
    report(cholesky(grid, atoi(argv[2]), atoi(argv[3])));
    MPI_Finalize();
}
