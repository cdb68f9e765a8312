// Playback. One frame is requested at a time, so a slow frame delays only the next.
"use strict";

const MAX_FRAME_RATE = 20;

class Player {
  nodeCount = 0; // in the displayed frame
  playing = false;
  speed = 1; // nodes per second
  targetCount = 0; // exceeds `nodeCount` until the requested frame is displayed
  #isLoopRunning = false;
  #runId = 0; // counts restarts, so that a frame of an earlier run is dropped

  // `fetchFrame(nodeCount)` resolves to the frame at that size, or to an earlier one.
  constructor(maxNodes, fetchFrame, showFrame, onChange, onError) {
    Object.assign(this, { maxNodes, fetchFrame, showFrame, onChange, onError });
  }

  // Start a new run at `frame`, and advance to `targetCount` nodes.
  startRun(frame, targetCount) {
    this.#runId += 1;
    this.nodeCount = frame.nodes;
    this.targetCount = targetCount;
    this.showFrame(frame);
    this.#advanceTo(targetCount);
  }

  play() {
    this.playing = true;
    this.#advanceTo(this.targetCount);
  }

  pause() {
    this.playing = false;
    this.#advanceTo(this.nodeCount);
  }

  step() {
    this.playing = false;
    this.#advanceTo(Math.max(this.targetCount, this.nodeCount) + 1);
  }

  async #advanceTo(targetCount) {
    this.targetCount = Math.min(targetCount, this.maxNodes);
    this.onChange();
    if (this.#isLoopRunning) return;
    this.#isLoopRunning = true;
    try {
      await this.#runFrameLoop();
    } catch (error) {
      this.targetCount = this.nodeCount;
      this.onError(error);
    }
    this.#isLoopRunning = this.playing = false;
    this.onChange();
  }

  async #runFrameLoop() {
    let lastRequestTime = -Infinity;
    while (this.nodeCount < (this.playing ? this.maxNodes : this.targetCount)) {
      const runId = this.#runId;
      let requestedCount = this.targetCount;
      if (this.nodeCount >= requestedCount) {
        const elapsed = (performance.now() - lastRequestTime) / 1000;
        const delay = Math.max(1 / this.speed, 1 / MAX_FRAME_RATE) - elapsed;
        if (delay > 0) {
          await new Promise((resolve) => setTimeout(resolve, 1000 * Math.min(delay, 0.05)));
          continue;
        }
        // After a gap of 0.5 s or more, as at the start, advance by one frame interval only.
        const increment = Math.round(this.speed * (elapsed < 0.5 ? elapsed : 1 / MAX_FRAME_RATE));
        requestedCount = Math.min(this.nodeCount + Math.max(1, increment), this.maxNodes);
      }
      lastRequestTime = performance.now();
      const frame = await this.fetchFrame(requestedCount);
      // Drop a frame that Pause has made obsolete, as well as one of an earlier run.
      if (runId !== this.#runId || (!this.playing && frame.nodes > this.targetCount)) continue;
      // A server that has lost the run returns earlier frames, until it has regrown the graph.
      this.targetCount = Math.max(this.targetCount, this.nodeCount);
      this.nodeCount = frame.nodes;
      this.showFrame(frame);
      // A hidden tab gets no animation frame, so playback waits. Advancing to a target does not.
      if (this.playing) await new Promise(requestAnimationFrame);
    }
  }
}
