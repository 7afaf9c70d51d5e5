// What the workbook needs of JupyterLab: its contents page, and the cells as they are on screen.

const LOADS_GPULAB = /^%load_ext\s+gpulab\s*$/m;
const PREVIEW = "Markdown Preview";

// A request that is sent as a cell is scheduled reaches the kernel just before that cell.
function prepareKernel(NotebookActions, notebooks) {
  NotebookActions.executionScheduled.connect((_, { notebook, cell }) => {
    const kernel = notebooks.find((p) => p.content === notebook)?.sessionContext.session?.kernel;
    const sources = {};
    for (const { id, sharedModel } of notebook.model.cells) sources[id] = sharedModel.getSource();
    if (!kernel || !Object.values(sources).some((source) => LOADS_GPULAB.test(source))) return;

    // A check compares these with what has run, so that it notices an edit that has not.
    const onScreen = JSON.stringify(isCheck(cell) ? sources : {});
    // This also imports gpulab. So whichever cell runs first, a NameError says which one to run.
    const history = "__import__('importlib').import_module('gpulab.workbook.history').current";
    const code = `${history}.on_screen = ${onScreen}`;
    kernel.requestExecute({ code, silent: true, stop_on_error: false });
  });
}

function isCheck(cell) {
  return cell.model?.sharedModel.getSource().includes(".check(");
}

// Each check writes the page anew, so one that is open is read again after each check.
function showContentsPage(app, NotebookActions, previews) {
  const type = { name: "gpulab-contents", pattern: "^contents\\.md$", extensions: [] };
  app.docRegistry.addFileType({ ...app.docRegistry.getFileType("markdown"), ...type }, [PREVIEW]);
  NotebookActions.executed.connect((_, { cell }) => {
    if (!isCheck(cell)) return;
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
      id: "gpulab:prepare-kernel",
      requires: [INotebookTracker],
      activate: (app, notebooks) => prepareKernel(NotebookActions, notebooks),
    },
    {
      id: "gpulab:contents",
      requires: [IMarkdownViewerTracker],
      activate: (app, previews) => showContentsPage(app, NotebookActions, previews),
    },
  ];
}
