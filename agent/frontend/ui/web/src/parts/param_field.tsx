import { useEffect, useState } from "preact/hooks";
import { adjust, usePlace } from "../lib/router";

/** A field for one parameter of the address. It takes effect on Enter or on leaving it, since half a value would select nothing. */
export function ParamField({ param, label, date }: { param: string; label: string; date?: boolean }) {
  const given = usePlace().params.get(param) ?? "";
  const [text, setText] = useState(given);
  useEffect(() => setText(given), [given]);
  return (
    <label class="param">
      {label}
      <input {...(date ? { type: "date" } : { type: "text" })} name={param} spellcheck={false} value={text} onInput={(event) => setText(event.currentTarget.value)}
        onChange={(event) => adjust({ [param]: event.currentTarget.value.trim(), page: undefined })} />
    </label>
  );
}
