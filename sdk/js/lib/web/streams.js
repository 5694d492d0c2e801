// `ReadableStream`, as far as reading a body needs it. Its source is asked only when a reader waits.

/** @typedef {{ enqueue(chunk: any): void, close(): void, error(reason: unknown): void }} Controller */
/** @typedef {{ start?(controller: Controller): unknown, pull?(controller: Controller): unknown, cancel?(reason: unknown): unknown }} Source */

export class ReadableStream {
  #source;
  /** @type {any[]} */
  #chunks = [];
  #closed = false;
  /** @type {{ reason: unknown } | undefined} */
  #failure;
  #locked = false;
  /** @type {(() => void) | undefined} Wakes the read that waits for a chunk. */
  #wake;
  /** @type {Promise<unknown>} The start, or the last read: reads take turns. */
  #turn;

  /** @param {Source} [source] */
  constructor(source = {}) {
    this.#source = source;
    this.#turn = Promise.resolve(source.start?.(this.#controller())).catch((reason) =>
      this.#controller().error(reason),
    );
  }

  /** @param {Iterable<any> | AsyncIterable<any>} chunks */
  static from(chunks) {
    const iterator = (async function* () {
      yield* chunks;
    })();
    return new ReadableStream({
      pull: async (controller) => deliver(await iterator.next(), [controller]),
      cancel: () => iterator.return(),
    });
  }

  get locked() {
    return this.#locked;
  }

  getReader() {
    if (this.#locked) throw new TypeError("the stream already has a reader");
    this.#locked = true;
    return {
      read: () => {
        const read = this.#turn.then(() => this.#next());
        this.#turn = read.catch(() => {});
        return read;
      },
      cancel: (/** @type {unknown} */ reason) => this.cancel(reason),
      releaseLock: () => {
        this.#locked = false;
      },
    };
  }

  /** @param {unknown} [reason] */
  async cancel(reason) {
    this.#chunks = [];
    if (this.#closed) return;
    this.#controller().close();
    await this.#source.cancel?.(reason);
  }

  tee() {
    const reader = this.getReader();
    /** @type {Controller[]} */
    const controllers = [];
    const branch = () =>
      new ReadableStream({
        start: (controller) => controllers.push(controller),
        pull: async () => deliver(await reader.read(), controllers),
      });
    return [branch(), branch()];
  }

  async *[Symbol.asyncIterator]() {
    const reader = this.getReader();
    try {
      for (let step = await reader.read(); !step.done; step = await reader.read()) yield step.value;
    } finally {
      await this.cancel();
    }
  }

  async #next() {
    while (this.#chunks.length === 0 && !this.#closed) {
      const woken = new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
      });
      try {
        await this.#source.pull?.(this.#controller());
      } catch (reason) {
        this.#controller().error(reason);
      }
      await woken;
    }
    if (this.#failure) throw this.#failure.reason;
    return { done: this.#chunks.length === 0, value: this.#chunks.shift() };
  }

  /**
   * Made anew each time: kept, it would form a cycle, and an unread body would hold its connection.
   * @returns {Controller}
   */
  #controller() {
    const close = () => {
      this.#closed = true;
      this.#wake?.();
    };
    return {
      enqueue: (chunk) => {
        if (!this.#closed) this.#chunks.push(chunk);
        this.#wake?.();
      },
      close,
      error: (reason) => {
        this.#failure ??= { reason };
        close();
      },
    };
  }
}

/**
 * @param {{ done?: boolean, value: unknown }} step
 * @param {Controller[]} controllers
 */
function deliver({ done, value }, controllers) {
  for (const controller of controllers) {
    if (done) controller.close();
    else controller.enqueue(value);
  }
}
