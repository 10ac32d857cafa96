/** The UI's sections, each with the key that follows "g" and its icon's outline. */
export const sections = [
  { path: "", title: "Overview", key: "o", icon: "M2.5 2.5h4.5v6H2.5zM9.5 2.5H14v3H9.5zM9.5 8H14v5.5H9.5zM2.5 11H7v2.5H2.5z" },
  { path: "work", title: "Fleets and jobs", key: "w", icon: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3" },
  { path: "queues", title: "Queues", key: "q", icon: "M2.5 4h11M2.5 8h6M2.5 12h8.5" },
  { path: "services", title: "Services", key: "s", icon: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3" },
  { path: "nodes", title: "Nodes", key: "n", icon: "M2.5 2.5h11V7h-11zM2.5 9h11v4.5h-11zM5 4.75h.1M5 11.25h.1" },
  { path: "peers", title: "Peers", key: "p", icon: "M2.5 5.5h11l-3-3M13.5 10.5h-11l3 3" },
  { path: "volumes", title: "Volumes", key: "v", icon: "M3 4c0-2.5 10-2.5 10 0S3 6.5 3 4v8c0 2.5 10 2.5 10 0V4M3 8c0 2.5 10 2.5 10 0" },
  { path: "kv", title: "Keys", key: "k", icon: "M7.2 8.8a2.8 2.8 0 1 0-4 4 2.8 2.8 0 0 0 4-4zL13.5 2.5M11 5l2 2" },
  { path: "secrets", title: "Secrets", key: "e", icon: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5" },
  { path: "usage", title: "Usage", key: "u", icon: "M3.5 13.5V9M8 13.5v-11M12.5 13.5V6" },
  { path: "audit", title: "Audit trail", key: "a", icon: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 4.5V8l2.5 1.5" },
] as const;
