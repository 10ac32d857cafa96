import { queryOf, type Params } from "../lib/router";
import { storedToken } from "./token";

/** Longer than a blocking query and an election together, so that only a hung agent runs into it. */
const timeoutMs = 20_000;

export class ApiError extends Error {
  /** The code is muster's kind of error, or "unreachable" if no agent answered. */
  constructor(readonly code: string, message: string) {
    super(message);
  }
}

export const asApiError = (error: unknown) => (error instanceof ApiError ? error : new ApiError("internal", String(error)));

export interface Reply {
  status: number;
  text: string;
  headers: Headers;
}

/** Builds a path below /v1/. What is put into the template is escaped. */
export const route = (parts: TemplateStringsArray, ...names: string[]) => String.raw(parts, ...names.map(encodeURIComponent));

export const withParams = (path: string, params: Params) => path + queryOf(params).replace("?", path.includes("?") ? "&" : "?");

interface Options {
  body?: string;
  token?: string;
  signal?: AbortSignal;
}

/** Makes a request. What the agent does not mark as an error is a reply, such as the 404 for a missing key. */
export async function request(method: string, path: string, { body, token = storedToken() ?? "", signal }: Options = {}): Promise<Reply> {
  const timeout = AbortSignal.timeout(timeoutMs);
  let reply: Reply;
  try {
    const response = await fetch(`../v1/${path}`, {
      method,
      body,
      cache: "no-store",
      headers: token ? { "X-Consul-Token": token } : {},
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    reply = { status: response.status, text: await response.text(), headers: response.headers };
  } catch {
    throw new ApiError("unreachable", "The agent does not answer.");
  }
  const code = reply.headers.get("X-Muster-Error");
  // An error is plain text. A report that the servers are not healthy has a code too, and is an answer.
  if (code && reply.headers.get("Content-Type") !== "application/json") throw new ApiError(code, reply.text);
  if (reply.status >= 500) throw new ApiError("unreachable", `A proxy in front of the agent answers ${reply.status}.`);
  return reply;
}

/** Makes a request that must succeed, and decodes its answer. */
export async function call<T>(method: string, path: string, options?: Options): Promise<T> {
  const { status, text } = await request(method, path, options);
  if (status !== 200) throw new ApiError("internal", `The answer was ${status}: ${text}`);
  return JSON.parse(text) as T;
}
