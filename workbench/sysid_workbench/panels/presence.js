// Tells Python whether the workbench is on a page, and the page whether Python can be reached.

function render({ model, el }) {
  const view = Math.random();
  const tell = (shown) => model.send({ view, shown });
  const listening = new AbortController();
  for (const [event, shown] of Object.entries({ focus: true, pageshow: true, pagehide: false })) {
    window.addEventListener(event, () => tell(shown), { signal: listening.signal });
  }
  tell(true);

  // Only Jupyter's front ends have a kernel here. A restart is marked by ipywidgets itself.
  const kernel = model.widget_manager?.kernel;
  const mark = () => el.classList.toggle("sysid-lost", kernel.connectionStatus !== "connected");
  kernel?.connectionStatusChanged.connect(mark);
  kernel?.disposed.connect(mark);

  return () => {
    listening.abort();
    kernel?.connectionStatusChanged.disconnect(mark);
    kernel?.disposed.disconnect(mark);
    tell(false);
  };
}

export default { render };
