// Lets a student pick up where they left off: the contents page, and gpulab in a fresh kernel.

const LOADS_GPULAB = /^%load_ext\s+gpulab\s*$/m;
const PREVIEW = "Markdown Preview";

// Whichever cell runs first, %%cuda is then known, and a NameError says which cell to run.
function importGpulabFirst(NotebookActions, notebooks) {
  const prepared = new WeakSet();
  const watched = new WeakSet();
  NotebookActions.executionScheduled.connect((_, { notebook }) => {
    const kernel = notebooks.find((p) => p.content === notebook)?.sessionContext.session?.kernel;
    if (!kernel || prepared.has(kernel)) return;
    const sources = [...notebook.model.cells].map((cell) => cell.sharedModel.getSource());
    if (!sources.some((source) => LOADS_GPULAB.test(source))) return;

    kernel.requestExecute({ code: "__import__('gpulab')", silent: true, stop_on_error: false });
    prepared.add(kernel);
    if (watched.has(kernel)) return;
    watched.add(kernel);
    kernel.statusChanged.connect((_, status) => {
      if (status.endsWith("starting")) prepared.delete(kernel);
    });
  });
}

// Each check writes the page anew, so one that is open is read again after each check.
function showContentsPage(app, NotebookActions, previews) {
  const type = { name: "gpulab-contents", pattern: "^contents\\.md$", extensions: [] };
  app.docRegistry.addFileType({ ...app.docRegistry.getFileType("markdown"), ...type }, [PREVIEW]);
  NotebookActions.executed.connect((_, { cell }) => {
    if (!cell.model?.sharedModel.getSource().includes(".check(")) return;
    previews.forEach(({ context }) => {
      const isGenerated = context.isReady && context.model.toString().startsWith("<!-- gpulab");
      if (isGenerated && !context.model.dirty) context.revert();
    });
  });
}

export async function workbookPlugins(load) {
  const { INotebookTracker, NotebookActions } = await load("@jupyterlab/notebook");
  const { IMarkdownViewerTracker } = await load("@jupyterlab/markdownviewer");
  return [
    {
      id: "gpulab:import",
      requires: [INotebookTracker],
      activate: (app, notebooks) => importGpulabFirst(NotebookActions, notebooks),
    },
    {
      id: "gpulab:contents",
      requires: [IMarkdownViewerTracker],
      activate: (app, previews) => showContentsPage(app, NotebookActions, previews),
    },
  ];
}
