// Draws the network with one set of points and one of lines, and only when something has changed.
import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import { colourOf } from "../../lib/theme.js";
import { typeColour } from "../../ui/charts.js";
import { neighboursOf } from "./graph.js";

const FIELD_OF_VIEW = 35;
const PICKED_WITHIN_PIXELS = 14;
const EDGES = {
  similar: { token: "--edge", strength: 0.45 },
  linked: { token: "--chart-2", strength: 1 },
  supersedes: { token: "--ink", strength: 0.6 },
};

/** A point, painted as a ball: real balls take a hundred times the work. */
const BEADS = {
  alphaToCoverage: true,
  vertexColors: true,
  vertexShader: `
    uniform float canvasHeight; attribute float radius;
    varying vec3 colour; varying float depth; varying float pixel;
    void main() {
      vec4 centre = modelViewMatrix * vec4(position, 1.0);
      colour = color.rgb;
      depth = -centre.z;
      // Near ones grow less than the gaps between them, so that zooming in parts a cluster.
      float size = radius * sqrt(clamp(depth / 3.5, 0.0, 1.0));
      gl_Position = projectionMatrix * centre;
      gl_PointSize = size * projectionMatrix[1][1] * canvasHeight / depth;
      pixel = 2.0 / gl_PointSize;
    }`,
  fragmentShader: `
    uniform vec3 fogColor; uniform float fogNear; uniform float fogFar;
    varying vec3 colour; varying float depth; varying float pixel;
    void main() {
      vec2 spot = (gl_PointCoord - 0.5) * vec2(2.0, -2.0);
      float reach = length(spot);
      vec3 facing = vec3(spot, sqrt(max(1.0 - reach * reach, 0.0)));
      float light = 0.62 + 0.5 * dot(facing, vec3(-0.4, 0.5, 0.77));
      gl_FragColor = vec4(colour * light, clamp((1.0 - reach) / pixel, 0.0, 1.0));
      if (gl_FragColor.a == 0.0) discard;
      #include <colorspace_fragment>
      gl_FragColor.rgb = mix(gl_FragColor.rgb, fogColor, smoothstep(fogNear, fogFar, depth));
    }`,
};

const coloured = (positions, colours) =>
  new THREE.BufferGeometry()
    .setAttribute("position", new THREE.Float32BufferAttribute(positions, 3))
    .setAttribute("color", new THREE.Float32BufferAttribute(colours, 3));

export class Scene {
  #graph = { nodes: [], edges: [] };
  #frame = 0;
  #drawn = new THREE.Group();
  #scene = new THREE.Scene().add(this.#drawn);
  #camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW, 1, 0.02, 40);
  #beads = new THREE.ShaderMaterial({
    ...BEADS,
    fog: true,
    uniforms: THREE.UniformsUtils.merge([THREE.UniformsLib.fog, { canvasHeight: { value: 1 } }]),
  });
  #threads = new THREE.LineBasicMaterial({ vertexColors: true, depthWrite: false });
  #renderer;
  #controls;
  #sizes;

  /** `onDraw` is called after each frame. */
  constructor(canvas, context, onDraw) {
    this.onDraw = onDraw;
    this.#renderer = new THREE.WebGLRenderer({ canvas, context });
    this.#renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.#scene.fog = new THREE.Fog();
    this.#controls = new OrbitControls(this.#camera, canvas);
    Object.assign(this.#controls, { minDistance: 0.25, maxDistance: 12 });
    this.#controls.addEventListener("change", () => this.#redraw());
    canvas.addEventListener("webglcontextrestored", () => this.#redraw());
    this.#sizes = new ResizeObserver(() => this.#resize());
    this.#sizes.observe(canvas);
    this.#resize();
    this.reset();
  }

  /** With a selection, all but it and its neighbours fade. */
  show(graph, selected) {
    this.#graph = graph;
    const tokens = new Map();
    const colour = (token) =>
      tokens.get(token) ?? tokens.set(token, new THREE.Color(colourOf(token))).get(token);
    const paper = colour("--surface");
    const faded = (token, strength) =>
      paper
        .clone()
        .convertLinearToSRGB()
        .lerp(colour(token).clone().convertLinearToSRGB(), strength)
        .convertSRGBToLinear();
    const focus = graph.nodes.some((node) => node.id === selected) ? selected : null;
    this.#scene.background = this.#scene.fog.color = paper;
    this.#clear();
    if (graph.nodes.length) this.#drawn.add(this.#nodes(focus, faded), this.#edges(focus, faded));
    this.#redraw();
  }

  /** The node under a point of the canvas. */
  pick(x, y) {
    let [best, least] = [null, PICKED_WITHIN_PIXELS];
    for (const node of this.#graph.nodes) {
      const place = this.place(node);
      const distance = place ? Math.hypot(place.x - x, place.y - y) : Infinity;
      if (distance < least) [best, least] = [node, distance];
    }
    return best;
  }

  /** Where a node is on the canvas, or null if it is out of view. */
  place(node) {
    const { x, y, z } = new THREE.Vector3(...node.position).project(this.#camera);
    if (Math.max(Math.abs(x), Math.abs(y), Math.abs(z)) > 1) return null;
    return { x: ((1 + x) / 2) * this.width, y: ((1 - y) / 2) * this.height };
  }

  /** Turns by angles in radians, and multiplies the distance by `zoom`. */
  move({ across = 0, up = 0, zoom = 1 }) {
    const { target } = this.#controls;
    const eye = new THREE.Spherical().setFromVector3(this.#camera.position.clone().sub(target));
    eye.set(eye.radius * zoom, eye.phi + up, eye.theta + across).makeSafe();
    this.#camera.position.setFromSpherical(eye).add(target);
    this.#controls.update();
  }

  /** Fills the view with the sphere of this radius around a point. */
  frame(centre, radius) {
    const direction = this.#camera.position.clone().sub(this.#controls.target).normalize();
    const slope =
      Math.tan(THREE.MathUtils.degToRad(FIELD_OF_VIEW / 2)) * Math.min(this.#camera.aspect, 1);
    this.#controls.target.set(...centre);
    this.#camera.position.copy(this.#controls.target).addScaledVector(direction, radius / slope);
    this.#controls.update();
  }

  reset() {
    this.#camera.position.copy(this.#controls.target).add(new THREE.Vector3(0.25, 0.2, 1));
    this.frame([0, 0, 0], 1.08);
  }

  dispose() {
    cancelAnimationFrame(this.#frame);
    this.#sizes.disconnect();
    this.#clear();
    for (const part of [this.#controls, this.#beads, this.#threads, this.#renderer]) part.dispose();
  }

  #nodes(focus, faded) {
    const { nodes, edges } = this.#graph;
    const near = new Set([focus, ...neighboursOf(this.#graph, focus).map((node) => node.id)]);
    const ends = Map.groupBy(
      edges.flatMap((edge) => [edge.source, edge.target]),
      String,
    );
    const usual = THREE.MathUtils.clamp(0.3 / Math.sqrt(nodes.length), 0.009, 0.032);
    const [radii, colours] = [[], []];
    for (const node of nodes) {
      const ties = Math.min(ends.get(node.id)?.length ?? 0, 6);
      radii.push(usual * (node.id === focus ? 1.7 : 0.8 + 0.08 * ties));
      const token = node.retired ? "--line-strong" : typeColour(node.memory_type);
      colours.push(...faded(token, !focus || near.has(node.id) ? 1 : 0.3));
    }
    const centres = nodes.flatMap((node) => node.position);
    const geometry = coloured(centres, colours);
    geometry.setAttribute("radius", new THREE.Float32BufferAttribute(radii, 1));
    const points = new THREE.Points(geometry, this.#beads);
    return Object.assign(points, { frustumCulled: false, renderOrder: 1 }); // over the lines
  }

  #edges(focus, faded) {
    const positions = new Map(this.#graph.nodes.map((node) => [node.id, node.position]));
    const [ends, colours] = [[], []];
    for (const { source, target, kind } of this.#graph.edges) {
      const { token, strength } = EDGES[kind];
      const isOwn = source === focus || target === focus;
      const colour = faded(token, isOwn ? 1 : strength * (focus ? 0.35 : 1));
      ends.push(...positions.get(source), ...positions.get(target));
      colours.push(...colour, ...colour);
    }
    return new THREE.LineSegments(coloured(ends, colours), this.#threads);
  }

  #clear() {
    for (const part of this.#drawn.children) part.geometry.dispose();
    this.#drawn.clear();
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = this.#renderer.domElement;
    Object.assign(this, { width, height });
    this.#renderer.setSize(width, height, false);
    this.#beads.uniforms.canvasHeight.value = this.#renderer.domElement.height;
    this.#camera.aspect = width / height || 1;
    this.#camera.updateProjectionMatrix();
    this.#redraw();
  }

  #redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      const distance = this.#controls.getDistance();
      Object.assign(this.#scene.fog, { near: distance - 0.4, far: distance + 2.2 });
      this.#renderer.render(this.#scene, this.#camera);
      if (this.#drawn.children.length) this.onDraw();
    });
  }
}
