#pragma once

namespace warpsift {

/// How the page begins. Its policy forbids scripts and every fetch.
inline constexpr const char* html_head = R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c2128; --dim: #5d6772; --paper: #fff; --panel: #f5f7f9;
  --rule: #d8dee4; --red: #c4232f; --green: #1a7f37; --amber: #9a6700; --blue: #1f63c6; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e3e8ee; --dim: #97a1ac; --paper: #11151a; --panel: #1a2027; --rule: #343c46;
    --red: #ff7b7b; --green: #56d178; --amber: #e3b341; --blue: #6cb0ff; }
}
body { max-width: 60rem; margin: 1.5rem auto; padding: 0 1.2rem; color: var(--ink); background: var(--paper);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.6rem; color: var(--tone); }
h2 { margin: 1.8rem 0 .6rem; font-size: 1.15rem; }
p { margin: .4rem 0; }
a { color: var(--blue); }
dd, .figure, .id, .kind { font: 13px/1.45 ui-monospace, monospace; }
.red, .wrong { --tone: var(--red); }
.green { --tone: var(--green); }
.amber, .special { --tone: var(--amber); }
.strong { --tone: var(--blue); }
.dim { color: var(--dim); font-size: .88em; }
.scroll { overflow-x: auto; }

dl { display: grid; grid-template-columns: fit-content(35%) minmax(0, 1fr); gap: .2rem 1rem; margin: .6rem 0;
  align-items: baseline; }
dt { color: var(--dim); }
dd { margin: 0; white-space: pre-wrap; }
.prose dd { font: inherit; }
table { border-collapse: collapse; overflow-wrap: normal; }
.list { width: 100%; font-variant-numeric: tabular-nums; }
.list th, .list td { padding: .25rem .6rem; border-bottom: 1px solid var(--rule); text-align: left; }
.list th { color: var(--dim); font-weight: normal; }
.list .number { text-align: right; }

summary { cursor: pointer; }
details { margin: .5rem 0; }
.finding { margin: .8rem 0; padding: .6rem 1rem; border: 1px solid var(--rule); border-left: 4px solid var(--tone);
  border-radius: 6px; }
.finding summary span { margin-right: .7rem; }
.finding .kind { font-weight: bold; }
.status { padding: .1rem .55rem; border-radius: 1rem; color: var(--paper); background: var(--tone);
  font-size: .8rem; font-weight: 600; }
.says { white-space: pre-wrap; }

.figures { display: flex; flex-wrap: wrap; gap: .6rem; }
figure { flex: 1 1 auto; min-width: 0; margin: 0; padding: .6rem .8rem; border-radius: 6px; background: var(--panel); }
figure p { width: 0; min-width: 100%; }
figcaption { margin-bottom: .4rem; font-size: .88em; font-weight: 600; }
.figure { border-collapse: separate; border-spacing: 2px; white-space: nowrap; }
.figure th { padding-right: .6rem; color: var(--dim); font-weight: normal; text-align: right; }
.figure td { position: relative; min-width: 2.2rem; padding: .1rem .4rem; text-align: center; border-radius: 3px; }
.figure .faint, .head .plain { color: var(--dim); }
.figure .strong, .figure .special, .figure .wrong { color: var(--tone); }
.body .strong, .body .special { background: color-mix(in srgb, var(--tone) 15%, transparent); }
.body .wrong { color: var(--paper); background: var(--tone); font-weight: bold; }
.figure .cut::before { content: ""; position: absolute; inset: -1px auto -1px -2px; border-left: 2px dashed var(--ink); }
.bars td { vertical-align: bottom; }
.bars div { max-width: 2.2rem; margin: auto; border-radius: 3px 3px 0 0; background: currentColor; }
.bars .faint div { opacity: .4; }

svg { width: 100%; }
svg text { fill: var(--dim); font-size: 12px; text-anchor: middle; }
svg .level { text-anchor: end; }
svg .grid { stroke: var(--rule); }
svg .line { fill: none; stroke: var(--blue); stroke-width: 2; }
svg .area { fill: var(--blue); opacity: .1; }
svg circle { fill: var(--red); }
</style>
)html";

}  // namespace warpsift
