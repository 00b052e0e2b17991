// Packs four letters with a stride of -1, and so must print "dcba". It does not use dmabench.

#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  char letters[] = "abcdefg", packed[5] = "";
  int position = 0;
  MPI_Datatype backwards;

  MPI_Init(&argc, &argv);
  MPI_Type_vector(4, 1, -1, MPI_CHAR, &backwards);
  MPI_Type_commit(&backwards);
  MPI_Pack(&letters[3], 1, backwards, packed, 4, &position, MPI_COMM_SELF);
  puts(packed);
  MPI_Type_free(&backwards);
  return MPI_Finalize();
}
