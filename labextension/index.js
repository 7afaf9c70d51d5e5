// gpulab's JupyterLab extension. JupyterLab loads a prebuilt extension as a container with `init`
// and `get`, which a bundler usually generates. This one is written out, so there is no build step.
// It is not in the usual static/, whose files browsers are told to keep for a year.
(() => {
  const CPP = "text/x-c++src";
  const MAGIC = /^(\s|(#|\/\/).*\n|\/\*([^*]|\*(?!\/))*\*\/)*%%cuda(\s|$)/; // after any comments
  const CUDA_WORDS =
    /\b(__(global|device|host|shared|constant|restrict|forceinline|launch_bounds)__|threadIdx|blockIdx|blockDim|gridDim|warpSize)\b/g;
  const WIDGET = "application/vnd.jupyter.widget-view+json";
  const ENDED = ["restarting", "autorestarting", "dead"];

  function highlightCudaCells(panel) {
    const watched = new WeakSet();

    function update(cell) {
      if (MAGIC.test(cell.sharedModel.getSource())) cell.mimeType = CPP;
      else if (cell.mimeType === CPP) cell.mimeType = panel.content.codeMimetype;
    }

    function watchNewCells() {
      for (const cell of panel.model?.cells ?? []) {
        if (cell.type !== "code" || watched.has(cell)) continue;
        watched.add(cell);
        cell.contentChanged.connect(update);
        // The notebook resets each cell's language when its kernel starts. Ours has to come after
        // every other listener has seen that change.
        cell.mimeTypeChanged.connect(() => queueMicrotask(() => cell.isDisposed || update(cell)));
        update(cell);
      }
    }

    panel.model.cells.changed.connect(watchNewCells);
    watchNewCells();
  }

  // What the C++ mode lacks: CUDA's own words, and the line numbers that every message refers to.
  function cudaEditing(model, { Compartment, EditorState }, view) {
    const style = "color: var(--jp-mirror-editor-keyword-color); font-weight: bold";
    const decoration = view.Decoration.mark({ class: "gpulab-word", attributes: { style } });
    const matcher = new view.MatchDecorator({ regexp: CUDA_WORDS, decoration });
    const words = view.ViewPlugin.define(
      (editor) => ({
        marks: matcher.createDeco(editor),
        update(change) {
          this.marks = matcher.updateDeco(change, this.marks);
        },
      }),
      { decorations: (plugin) => plugin.marks },
    );
    const [slot, on, off] = [new Compartment(), [words, view.lineNumbers()], []];
    const wanted = (source) => (MAGIC.test(source) ? on : off);
    return [
      slot.of(wanted(model.sharedModel.getSource())),
      EditorState.transactionExtender.of(({ newDoc, startState }) => {
        const next = wanted(newDoc.sliceString(0, 2000));
        return next === slot.get(startState) ? null : { effects: slot.reconfigure(next) };
      }),
    ];
  }

  // The outputs that hold one of our widgets. `saved` is the one in the document that gets saved.
  function* widgetOutputs(panel) {
    for (const { outputs, sharedModel } of panel.model?.cells ?? []) {
      for (let n = 0; n < (outputs?.length ?? 0); n++) {
        const output = outputs.get(n);
        const id = output.metadata.gpulab && output.data[WIDGET]?.model_id;
        if (id) yield { id, output, saved: sharedModel.youtputs.get(n) };
      }
    }
  }

  // A widget sends a picture of itself whenever it changes. It goes straight into the document,
  // since `output.setData` would build the widget anew, under the user's hand.
  function saveSnapshots(panel) {
    panel.sessionContext.iopubMessage.connect((_, { content }) => {
      const png = content.data?.content?.gpulab_snapshot;
      if (!png) return;
      for (const { id, saved } of widgetOutputs(panel)) {
        if (id !== content.comm_id || saved.get("data")["image/png"] === png) continue;
        saved.set("data", { ...saved.get("data"), "image/png": png });
        panel.model.dirty = true;
      }
    });
  }

  // A widget whose kernel is gone would have dead controls, or show "model not found".
  async function showSnapshotsOfDeadWidgets(panel) {
    const { context, sessionContext } = panel;

    function replaceAllBut(live, outputs) {
      for (const { id, output, saved } of outputs) {
        const { [WIDGET]: _, ...data } = saved.get("data");
        if (!live?.[id]) output.setData({ data });
      }
    }

    async function askKernel() {
      const known = new Set([...widgetOutputs(panel)].map(({ id }) => id));
      if (!known.size) return;
      const kernel = sessionContext.session?.kernel;
      const request = kernel?.requestCommInfo({ target_name: "jupyter.widget" });
      const reply = await request?.catch(() => null); // the kernel may end before it answers
      const outputs = [...widgetOutputs(panel)].filter(({ id }) => known.has(id));
      replaceAllBut(reply?.content.comms, outputs);
    }

    await context.ready;
    await sessionContext.ready;
    sessionContext.kernelChanged.connect(askKernel);
    sessionContext.statusChanged.connect((_, status) => {
      if (ENDED.includes(status)) replaceAllBut({}, [...widgetOutputs(panel)]);
    });
    await askKernel();
  }

  const WORKBOOK = new URL("workbook.js", document.currentScript.src);

  async function plugins(load) {
    const { workbookPlugins } = await import(WORKBOOK);
    const { INotebookTracker } = await load("@jupyterlab/notebook");
    const { IEditorExtensionRegistry, EditorExtensionRegistry } =
      await load("@jupyterlab/codemirror");
    const [state, view] = [await load("@codemirror/state"), await load("@codemirror/view")];
    const forEachNotebook = (attach) => ({
      requires: [INotebookTracker],
      activate(app, notebooks) {
        notebooks.forEach(attach);
        notebooks.widgetAdded.connect((_, panel) => attach(panel));
      },
    });
    const factory = ({ model }) =>
      EditorExtensionRegistry.createImmutableExtension(cudaEditing(model, state, view));
    return [
      { id: "gpulab:highlight", ...forEachNotebook(highlightCudaCells) },
      { id: "gpulab:save-snapshots", ...forEachNotebook(saveSnapshots) },
      { id: "gpulab:show-snapshots", ...forEachNotebook(showSnapshotsOfDeadWidgets) },
      {
        id: "gpulab:editor",
        requires: [IEditorExtensionRegistry],
        activate: (app, editors) => editors.addExtension({ name: "gpulab:editor", factory }),
      },
      ...(await workbookPlugins(load)),
    ].map((plugin) => ({ ...plugin, autoStart: true }));
  }

  let shared; // JupyterLab's own packages, by name and version
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB.gpulab = {
    init(scope) {
      shared = scope;
    },
    async get() {
      const load = async (name) => (await Object.values(shared[name])[0].get())();
      const exported = { __esModule: true, default: await plugins(load) };
      return () => exported;
    },
  };
})();
