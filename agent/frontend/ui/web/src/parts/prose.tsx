/** A message from the cluster, which puts commands between backticks. */
export const Prose = ({ of }: { of: string }) => <>{of.split(/`([^`]+)`/).map((part, i) => (i % 2 ? <code>{part}</code> : part))}</>;
