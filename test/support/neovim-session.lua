-- What a person does in Neovim. It writes what they would see to seen.json.
local seen = {}

local function wait_for(what, is_there)
  assert(vim.wait(90000, is_there, 20), 'gave up waiting for ' .. what)
end

--- The message of each problem in a buffer and the text that is underlined, once there are so many.
local function problems(buffer, count)
  wait_for(count .. ' problems', function() return #vim.diagnostic.get(buffer) == count end)
  return vim.tbl_map(function(one)
    local line = vim.api.nvim_buf_get_lines(buffer, one.lnum, one.lnum + 1, true)[1]
    return { message = one.message, text = line:sub(one.col + 1, one.end_col) }
  end, vim.diagnostic.get(buffer))
end

local function ask(method)
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local _, character = vim.str_utfindex(vim.api.nvim_get_current_line(), column)
  local params = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = row - 1, character = character } }
  local _, reply = next(assert(vim.lsp.buf_request_sync(0, method, params, 90000)))
  assert(not reply.error, vim.inspect(reply.error))
  return reply.result
end

local function session()
  vim.cmd('edit README.md')
  local readme = vim.api.nvim_get_current_buf()
  vim.cmd('edit activity-definitions/deploys.md')
  local definition = vim.api.nvim_get_current_buf()
  seen.opened = problems(definition, 1)

  vim.fn.search([[event\.\zsevn]])
  for _, item in ipairs(ask('textDocument/completion')) do
    if item.label == 'env' then
      vim.cmd('normal! de')
      vim.lsp.util.apply_text_edits({ item.textEdit }, definition, 'utf-16')
    end
  end
  seen.mended = problems(definition, 0)
  vim.fn.search([[event\.e\zsnv]])
  seen.line = vim.api.nvim_get_current_line()
  seen.hover = ask('textDocument/hover').contents.value

  vim.cmd('edit event-types/deploy.md')
  vim.cmd('%substitute/env:/stage:/')
  seen.unsaved = problems(definition, 1)
  vim.cmd('bdelete!')
  seen.discarded = problems(definition, 0)

  vim.fn.writefile(vim.fn.readfile('activity-definitions/deploys.md', 'b'), 'activity-definitions/copy.md', 'b')
  seen.copied = problems(definition, 1)
  seen.readme = problems(readme, 0)
end

vim.o.hidden = true
vim.schedule(function()
  local ok, failure = pcall(session)
  seen.failure = not ok and failure or nil
  vim.fn.writefile({ vim.fn.json_encode(seen) }, 'seen.json')
  vim.cmd('qall!')
end)
