// The part of the network that is on show, which grows as memories are expanded.

export const MOST_NODES = 3000;
const REACH = 0.3;

const keyOf = ({ source, target }) => [source, target].sort().join(" ");

/** `graph` with the neighbourhood `around`, whose first node is its centre. Nothing on show moves. */
export function expanded(graph, around) {
  const known = new Map(graph.nodes.map((node) => [node.id, node]));
  const origin = known.get(around.nodes[0].id)?.position ?? [0, 0, 0];
  const added = around.nodes
    .filter((node) => !known.has(node.id))
    .map((node) => ({
      ...node,
      position: node.position.map((at, axis) => origin[axis] + REACH * at),
    }));
  const edges = new Map([...around.edges, ...graph.edges].map((edge) => [keyOf(edge), edge]));
  return { ...graph, nodes: [...graph.nodes, ...added], edges: [...edges.values()] };
}

/** The nodes joined to one, each with its `edge`: other ties first, then the most alike. */
export function neighboursOf(graph, id) {
  const edges = new Map(
    graph.edges
      .filter((edge) => edge.source === id || edge.target === id)
      .map((edge) => [edge.source === id ? edge.target : edge.source, edge]),
  );
  const rank = ({ edge }) => edge.weight + (edge.kind === "similar" ? 0 : 2);
  return graph.nodes
    .filter((node) => edges.has(node.id))
    .map((node) => ({ ...node, edge: edges.get(node.id) }))
    .sort((one, other) => rank(other) - rank(one));
}
