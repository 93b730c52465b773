#include "engine/run/task.h"
#include "engine/scratch/scratch_file.h"

struct scratch_place piece_scratch_place(struct piece *piece) {
    const struct run *run = task_of(piece)->run;
    return (struct scratch_place){run->pipeline->settings.checkpoint, run_cancelled(run)};
}
