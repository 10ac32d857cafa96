import { shortcuts } from "../lib/keyboard";
import { sections } from "../lib/sections";
import { Dialog } from "./dialog";

export const Help = ({ onClose }: { onClose: () => void }) => (
  <Dialog label="Keyboard" onClose={onClose}>
    <form method="dialog">
      <h2>Keyboard</h2>
      <div class="keys">
        <ul>{shortcuts.map(({ key, does }) => <li><kbd>{key}</kbd> {does}</li>)}</ul>
        <ul>{sections.map(({ key, title }) => <li><kbd>g</kbd><kbd>{key}</kbd> {title}</li>)}</ul>
      </div>
      <footer><button>Close</button></footer>
    </form>
  </Dialog>
);
