// Keeps one event stream open while the page is in view, whatever ends it.

const SILENCE = 7000; // iOS ends a stream without telling. The server pings far more often.
const PAUSE = 500;

export function follow(url, onView, onTouch) {
  let source, timer;

  function connect() {
    source?.close();
    clearTimeout(timer);
    if (document.hidden) return; // With six streams open, a browser's next request hangs.
    source = new EventSource(url);
    source.onmessage = (event) => {
      onView(JSON.parse(event.data));
      heard();
    };
    source.addEventListener("ping", heard);
    source.onerror = () => (source.readyState === EventSource.CLOSED ? refused() : lost(PAUSE));
    timer = setTimeout(lost, SILENCE, 0);
  }

  function heard() {
    clearTimeout(timer);
    timer = setTimeout(lost, SILENCE, 0);
    onTouch(true);
  }

  // An `EventSource` does not tell what the server said.
  async function refused() {
    lost(4 * PAUSE);
    const asking = new AbortController();
    const response = await fetch(url, { signal: asking.signal }).catch(() => undefined);
    if (response && !response.ok) onTouch(false, await response.text());
    asking.abort();
  }

  function lost(pause) {
    source.close();
    clearTimeout(timer);
    timer = setTimeout(connect, pause);
    onTouch(false);
  }

  document.addEventListener("visibilitychange", connect);
  addEventListener("pageshow", (event) => event.persisted && connect());
  addEventListener("online", connect);
  connect();
}
