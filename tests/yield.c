/* MPICH spins while it waits, so with more ranks than cores each message would cost a time slice.
 * Through the profiling interface, these calls take the place of its own, and give the core up. */
#include <mpi.h>
#include <sched.h>

#ifdef MPICH
static int await(int code, MPI_Request *request, MPI_Status *status) {
  for (int is_done = 0; code == MPI_SUCCESS; sched_yield()) {
    code = PMPI_Test(request, &is_done, status);
    if (is_done)
      break;
  }
  return code;
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  MPI_Request request;
  return await(PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, &request), &request,
               MPI_STATUS_IGNORE);
}

int MPI_Barrier(MPI_Comm comm) {
  MPI_Request request;
  return await(PMPI_Ibarrier(comm, &request), &request, MPI_STATUS_IGNORE);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  MPI_Request request;
  return await(PMPI_Ibcast(buffer, count, datatype, root, comm, &request), &request,
               MPI_STATUS_IGNORE);
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  MPI_Request request;
  return await(PMPI_Isend(buf, count, datatype, dest, tag, comm, &request), &request,
               MPI_STATUS_IGNORE);
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
  MPI_Request request;
  return await(PMPI_Irecv(buf, count, datatype, source, tag, comm, &request), &request, status);
}

int MPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status array_of_statuses[]) {
  int code = MPI_SUCCESS;
  for (int i = 0; i < count; i++)
    code = await(code, &array_of_requests[i], &array_of_statuses[i]);
  return code;
}
#endif
