/** The UI's sections, each with the key that follows "g" and its icon's outline. */
export const sections = [
  { path: "", title: "Overview", key: "o", icon: "M2.5 2.5h4.5v6H2.5zM9.5 2.5H14v3H9.5zM9.5 8H14v5.5H9.5zM2.5 11H7v2.5H2.5z" },
  { path: "work", title: "Fleets and jobs", key: "w", icon: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3" },
  { path: "queues", title: "Queues", key: "q", icon: "M2.5 4h11M2.5 8h6M2.5 12h8.5" },
  { path: "services", title: "Services", key: "s", icon: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3" },
  { path: "nodes", title: "Nodes", key: "n", icon: "M2.5 2.5h11V7h-11zM2.5 9h11v4.5h-11zM5 4.75h.1M5 11.25h.1" },
  { path: "kv", title: "Keys", key: "k", icon: "M7.2 8.8a2.8 2.8 0 1 0-4 4 2.8 2.8 0 0 0 4-4zL13.5 2.5M11 5l2 2" },
] as const;
