// The canvas, with its label, buttons and legend.
import { useEffect, useRef, useState } from "preact/hooks";
import { classes, html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { memoryTypes } from "../../lib/labels.js";
import { useStore } from "../../lib/store.js";
import { theme } from "../../lib/theme.js";
import { OTHER_COLOUR, typeColour } from "../../ui/charts.js";
import { Button, Empty, ErrorNote } from "../../ui/index.js";

const DRAG_PIXELS = 5;
const TURN = 0.15;
const ZOOM = 1.25;
const CLOSE_UP = 0.45;
const KEYS = {
  ArrowLeft: { across: TURN },
  ArrowRight: { across: -TURN },
  ArrowUp: { up: TURN },
  ArrowDown: { up: -TURN },
  "+": { zoom: 1 / ZOOM },
  "=": { zoom: 1 / ZOOM },
  "-": { zoom: ZOOM },
};

// It is large, so it loads while the server answers, and the list does not wait for it.
export const loadDrawing = () => import("./scene.js");

export const Dot = ({ colour }) =>
  html`<span class="dot" style=${{ background: `var(${colour})` }} />`;

/** Without a graphics card, smooth edges would take half of each frame's time. */
function hasCard() {
  const probe = new OffscreenCanvas(1, 1).getContext("webgl2", { antialias: false });
  const names = probe?.getExtension("WEBGL_debug_renderer_info");
  const renderer = names ? probe.getParameter(names.UNMASKED_RENDERER_WEBGL) : "";
  release(probe);
  return !/swiftshader|llvmpipe|basic render/i.test(renderer);
}

/** A browser has only a few of these to give. */
const release = (context) => context?.getExtension("WEBGL_lose_context")?.loseContext();

/** `{scene}` once three.js has loaded, or `{unable}` or `{error}`. */
function useScene(canvas, onDraw) {
  const [state, setState] = useState({});
  useEffect(() => {
    const context = canvas.current.getContext("webgl2", { alpha: false, antialias: hasCard() });
    if (!context) return setState({ unable: true });
    let [scene, isGone] = [null, false];
    loadDrawing()
      .then(
        ({ Scene }) =>
          isGone || setState({ scene: (scene = new Scene(canvas.current, context, onDraw)) }),
      )
      .catch((error) => setState({ error }));
    return () => {
      isGone = true;
      scene?.dispose();
      release(context);
    };
  }, []);
  return state;
}

function Legend({ graph }) {
  const shown = new Set(
    graph.nodes.filter((node) => !node.retired).map((node) => node.memory_type),
  );
  const types = Object.entries(memoryTypes()).filter(([type]) => shown.has(type));
  const dots = new Map(types.map(([type, name]) => [typeColour(type), name]));
  if (dots.delete(OTHER_COLOUR)) dots.set(OTHER_COLOUR, t("Other"));
  if (graph.nodes.some((node) => node.retired)) dots.set("--line-strong", t("No longer current"));
  const lines = { similar: t("Similar"), linked: t("Linked"), supersedes: t("Supersedes") };
  return html`
    <ul class="legend" aria-label=${t("Legend")}>
      ${[...dots].map(([colour, name]) => html`<li><${Dot} colour=${colour} />${name}</li>`)}
      ${Object.entries(lines).map(([kind, name]) => html`<li><span class="thread ${kind}" />${name}</li>`)}
    </ul>
  `;
}

/** `base` is the graph before any expansion, and `closeUp` a node to move in on. */
export function View({ graph, base, selected, pointed, closeUp, onPoint, onSelect, onExpand }) {
  const [canvas, pressed] = [useRef(null), useRef(null)];
  const [frames, setFrames] = useState(0);
  const { scene, unable, error } = useScene(canvas, () => setFrames((count) => count + 1));
  const shownTheme = useStore(theme);
  useEffect(() => scene?.show(graph, selected), [scene, graph, selected, shownTheme]);
  useEffect(() => scene?.reset(), [scene, base]);
  useEffect(() => closeUp && scene?.frame(closeUp.position, CLOSE_UP), [scene, closeUp]);

  if (error) return html`<${ErrorNote} error=${error} retry=${() => location.reload()} />`;
  if (unable) {
    return html`<${Empty} icon="waypoints" title=${t("This browser cannot draw in 3D")}>
      ${t("WebGL is off or missing. The list has the same memories and connections.")}
    <//>`;
  }

  const under = (event) => scene?.pick(event.offsetX, event.offsetY);
  function click(event) {
    const { x, y } = pressed.current ?? event;
    if (Math.hypot(event.x - x, event.y - y) < DRAG_PIXELS) onSelect(under(event)?.id);
  }
  function key(event) {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    scene?.move(KEYS[event.key]);
  }
  const labelled = graph.nodes.find((node) => node.id === (pointed ?? selected));
  const place = labelled && scene?.place(labelled);

  return html`
    <div class="stage" data-frames=${frames} aria-busy=${!frames}>
      ${!frames && html`<p class="hint">${t("Drawing…")}</p>`}
      <canvas
        ref=${canvas}
        class=${classes(pointed && "pointing")}
        tabindex="0"
        role="img"
        aria-label=${t("The network in 3D. Arrow keys turn it, and plus and minus zoom.")}
        onPointerDown=${(event) => (pressed.current = event)}
        onPointerMove=${(event) => onPoint(event.buttons ? undefined : under(event)?.id)}
        onPointerLeave=${() => onPoint(undefined)}
        onClick=${click}
        onDblClick=${(event) => under(event) && onExpand(under(event).id)}
        onKeyDown=${key}
      />
      ${
        place &&
        html`<div
          class=${classes("marker", place.x > scene.width / 2 && "before")}
          style=${{ translate: `${place.x}px ${place.y}px` }}
          aria-hidden="true"
        >
          <span class="tip"><span class="clamp">${labelled.label}</span></span>
        </div>`
      }
      <div class="row stage-tools">
        <${Button}
          small
          icon="zoom-in"
          label=${t("Zoom in")}
          onClick=${() => scene?.move(KEYS["+"])}
        />
        <${Button}
          small
          icon="zoom-out"
          label=${t("Zoom out")}
          onClick=${() => scene?.move(KEYS["-"])}
        />
        <${Button}
          small
          icon="maximize"
          label=${t("Show everything")}
          onClick=${() => scene?.reset()}
        />
      </div>
    </div>
    <${Legend} graph=${graph} />
  `;
}
