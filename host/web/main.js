// Starts the page.

import { showApp } from "./ui/app.js";
import { showCannotChat, signIn } from "./ui/sign-in.js";
import { applyTheme } from "./ui/theme.js";

applyTheme();
const { api, host } = await signIn();
if (host.access.plugin) showCannotChat(host.access.plugin);
else showApp(api, host);
