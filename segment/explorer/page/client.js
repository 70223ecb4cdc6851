// Requests and their replies, over any channel.

/** @import { Channel } from "./types.js" */

export class Client {
  /** What tells this tab's requests from those of others. A widget's views hear all replies. */
  name = Math.random().toString(36).slice(2);

  /** @type {Map<string, (reply: any) => void>} */
  #waiting = new Map();
  #channel;
  #onNews;
  #count = 0;

  /**
   * @param {Channel} channel
   * @param {(message: any) => void} onNews
   */
  constructor(channel, onNews) {
    this.#channel = channel;
    this.#onNews = onNews;
    channel.listen((message) => {
      if (message.news === "closed") this.#close();
      else if (message.news) onNews(message);
      this.#waiting.get(message.id)?.(message);
      this.#waiting.delete(message.id);
    });
  }

  nextId() {
    return `${this.name}-${this.#count++}`;
  }

  /**
   * The reply. It has an `error` if the request failed, or `isLost` if none can come.
   * @param {string} ask
   * @param {object} [details]
   * @returns {Promise<any>}
   */
  ask(ask, details, id = this.nextId()) {
    return new Promise((resolve) => {
      this.#waiting.set(id, resolve);
      try {
        this.#channel.send({ ...details, ask, id, tab: this.name });
      } catch {
        this.#close();
      }
    });
  }

  #close() {
    const error = this.#channel.whenClosed;
    for (const resolve of this.#waiting.values()) resolve({ error, isLost: true });
    this.#waiting.clear();
    this.#onNews({ news: "closed", error });
  }
}
