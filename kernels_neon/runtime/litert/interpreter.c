// A TfLiteInterpreter is a session of the compiled model, with a buffer for each input and output.
#include "interpreter.h"

#include <stdlib.h>

#include "../executor.h"
#include "delegates.h"
#include "options.h"

static int thread_count(int asked, int of_delegate) {
  int threads = of_delegate > asked ? of_delegate : asked;
  return threads < 1 ? 1 : threads > EQ_MOST_THREADS ? EQ_MOST_THREADS : threads;
}

void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter) {
  if (!interpreter) return;
  interpreter->model->compiled->destroy(interpreter->session);
  free_description(interpreter);
  TfLiteModelDelete(interpreter->model);
  free(interpreter);
}

TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model, const TfLiteInterpreterOptions *given) {
  TfLiteInterpreterOptions options = given ? *given : (TfLiteInterpreterOptions){0};
  if (!model || options.refusal) {
    report(options.reporter, "%s", model ? options.refusal : "edgeq: The model is null.");
    return NULL;
  }
  TfLiteInterpreter *interpreter = calloc(1, sizeof *interpreter);
  if (interpreter) {
    interpreter->model = hold_model(model);
    interpreter->reporter = options.reporter;
    interpreter->threads = thread_count(options.threads, options.delegate_threads);
    if (describe(interpreter)) return interpreter;
  }
  TfLiteInterpreterDelete(interpreter);
  report(options.reporter, NO_MEMORY);
  return NULL;
}

TfLiteInterpreter *TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel *model,
                                                          const TfLiteInterpreterOptions *options) {
  return TfLiteInterpreterCreate(model, options);
}

static TfLiteStatus explain(const TfLiteInterpreter *interpreter, int status) {
  Reporter to = interpreter->reporter;
  switch (status) {
    case EDGEQ_OK: return kTfLiteOk;
    case EDGEQ_BAD_ARGUMENT: return report(to, "edgeq: A tensor's data is null. Give it a buffer.");
    case EDGEQ_WRONG_CPU:
      return report(to, "edgeq: This CPU lacks instructions that %s has. Build the model with this board's --board.",
                    interpreter->model->compiled->board);
    case EDGEQ_NO_RESOURCES:
      return report(to, "edgeq: The system refused memory or a thread. Stop other programs, or use fewer threads.");
    case EDGEQ_BUSY: return report(to, "edgeq: Another thread is running this interpreter. Give each thread its own.");
    case EDGEQ_BAD_VALUE:
      return report(to, "edgeq: The inputs lead to a gather index out of bounds, a division by zero, the root of a "
                        "negative value or an overflow of float16. Check their values. After --fpmath f16, build the "
                        "model again with --data that holds such inputs.");
    default: return report(to, "edgeq: The library failed with EdgeqStatus %d.", status);
  }
}

TfLiteStatus allocate(TfLiteInterpreter *interpreter, Graph *graph) {
  if (!interpreter->session) {
    int status = interpreter->model->compiled->create(interpreter->threads, &interpreter->session);
    if (status) return explain(interpreter, status);
  }
  for (Ends *ends = graph->ends; ends < graph->ends + SIDES; ends++)
    for (int i = 0; i < ends->count; i++)
      if (!ends->tensors[i]->public.data) ends->tensors[i]->public.data = ends->tensors[i]->own_data;
  graph->is_allocated = true;
  return kTfLiteOk;
}

TfLiteStatus invoke(TfLiteInterpreter *interpreter, Graph *graph) {
  if (!graph->is_allocated)
    return report(interpreter->reporter, "edgeq: The model is not ready. Allocate its tensors first.");
  // A program may point a tensor at a buffer of its own at any time.
  for (Ends *ends = graph->ends; ends < graph->ends + SIDES; ends++)
    for (int i = 0; i < ends->count; i++) ends->buffers[i] = ends->tensors[i]->public.data;
  const EdgeqModel *model = interpreter->model->compiled;
  const void *const *inputs = (const void *const *)graph->ends[INPUTS].buffers;
  void *const *outputs = graph->ends[OUTPUTS].buffers;
  interpreter->has_run = true;
  return explain(interpreter, graph->entry ? model->run_signature(interpreter->session, graph->entry, inputs, outputs)
                                           : model->run(interpreter->session, inputs, outputs));
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter) {
  return allocate(interpreter, interpreter->main);
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter) { return invoke(interpreter, interpreter->main); }

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter) {
  return report(interpreter->reporter, "edgeq: An inference of a compiled model cannot be cancelled. Let it finish.");
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter) {
  const EdgeqModel *model = interpreter->model->compiled;
  if (!interpreter->session || model->abi_version < 2) return kTfLiteOk;
  return explain(interpreter, model->reset(interpreter->session));
}

// The true count, or a program that clears each one would carry on with the old state.
int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter *interpreter) {
  return json_int(json_member(interpreter->model->file, "variable_count"));
}

TfLiteTensor *TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter *interpreter, int32_t position) {
  report(interpreter->reporter,
         "edgeq: A compiled model has no tensor for variable %d. Clear its state with "
         "TfLiteInterpreterResetVariableTensors.", position);
  return NULL;
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(TfLiteInterpreter *interpreter, const TfLiteDelegate *delegate) {
  if (!is_xnnpack(delegate)) {
    report(interpreter->reporter, NO_DELEGATES);
    return kTfLiteDelegateError;  // which tells the program that the interpreter still works
  }
  int threads = thread_count(interpreter->threads, xnnpack_threads(delegate));
  // A session that has run keeps its threads, since another would lose the state.
  if (interpreter->session && !interpreter->has_run && threads != interpreter->threads) {
    EdgeqSession *wider;
    int status = interpreter->model->compiled->create(threads, &wider);
    if (status) return explain(interpreter, status);
    interpreter->model->compiled->destroy(interpreter->session);
    interpreter->session = wider;
  }
  interpreter->threads = threads;
  return allocate(interpreter, interpreter->main);  // as LiteRT does for fixed shapes
}
