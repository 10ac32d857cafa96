// The parts of the HTTP API's replies that the UI reads. Times are RFC 3339, or null for never.

export interface Resources {
  MilliCPU: number;
  MemoryBytes: number;
}

export interface Page<T> {
  Items: T[];
  Total: number;
  Groups: Record<string, number>;
}

export interface Concern {
  Severity: "critical" | "warning" | "notice";
  Subject: "node" | "service" | "application";
  Name: string;
  Message: string;
}

export interface Cluster {
  Datacenter: string;
  Capacity: Resources;
  Used: Resources;
  Containers: number;
  Held: number;
  Concerns: Concern[];
  Unlisted: number;
}

export interface ServerHealth {
  FailureTolerance: number;
  Servers: { Name: string; Version: string; Healthy: boolean; Voter: boolean }[];
}

export type Health = "passing" | "warning" | "critical";

export interface Node {
  Name: string;
  Address: string;
  Meta: Record<string, string> | null;
  Server: string;
  State: string;
  Health: Health;
  Room: { Capacity: Resources; Used: Resources; Use: number; Drain: { Since: string; Deadline: string | null } | null } | null;
  Containers: number;
  Held: number;
}

export interface DrainStatus {
  Left: { Container: string; Why: string }[];
}

export interface Service {
  Name: string;
  Tags: string[] | null;
  Health: Health;
  Counts: Partial<Record<Health, number>>;
}

export interface Check {
  CheckID: string;
  Name: string;
  Status: Health;
  Output: string;
  ServiceID: string;
}

export interface Instance {
  Node: { Node: string; Address: string };
  Service: { ID: string; Service: string; Tags: string[]; Address: string; Port: number };
  Checks: Check[];
  Health: Health;
}

export interface Queue {
  Name: string;
  State: string;
  Used: Resources;
  Borrowed: Resources;
  Bounds: { Guarantee: Resources; Max: Resources };
  Applications: number;
  Waiting: number;
}

export interface Application {
  Name: string;
  Kind: string;
  Queue: string;
  User: string;
  State: string;
  Count: number;
  Revision: number;
  Labels?: Record<string, string>;
  Buffer?: { Ready: string | number; Max?: number };
  EveryNode?: boolean;
  Update?: { Strategy?: string };
  Schedule?: { Cron: string; TimeZone: string };
  Outside?: { Progress: number; Diagnostics?: string };
  Rollout?: { From: number; Paused: boolean; AwaitsPromotion: boolean };
  RolledBack?: { Revision: number; To: number; Why: string };
  RollbackAt?: string;
  NextRun?: string;
  Stopped: boolean;
  Live: number;
  Ready: number;
  Outdated: number;
  Running: number;
  Draining: number;
  Held: number;
  Claimed: number;
  Succeeded: number;
  Failed: number;
  Missing: number;
  Waiting: string;
  Unready: string;
  LastFailed: string;
  LastFailure: string;
  Events: { Time: string; Message: string }[] | null;
  CreatedAt: string;
  Template?: { Command: string[] | null; Image?: string; Resources: Resources };
}

export interface Revision {
  Number: number;
  Cause: string;
  Failed: boolean;
  CreatedAt: string;
  Live: number;
}

export interface Exit {
  Code: number;
  Message: string;
}

export interface Result {
  First: number;
  Last: number;
  State: string;
  Failures: number;
  Exit?: Exit;
}

export interface Container {
  ID: string;
  Application: string;
  Index: number;
  Revision: number;
  Node: string;
  Address: string;
  Ports: Record<string, number>;
  Resources: Resources;
  Phase: string;
  Ready: boolean;
  Claimed: boolean;
  Draining: boolean;
  Held: boolean;
  HeldSince?: string;
  HeldUntil?: string;
  Drain: { Reason: string } | null;
  Notice?: { For: string };
  Conditions: { Name: string; True: boolean; Message: string }[] | null;
  Process: { Preparing?: string; PID: number; Exit: Exit | null };
  CreatedAt: string;
  EndedAt: string | null;
}

export interface LogChunk {
  Stdout: string | null;
  Stderr: string | null;
  StdoutSkipped?: number;
  StderrSkipped?: number;
  More: boolean;
  Done: boolean;
}
